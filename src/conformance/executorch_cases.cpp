// What the 25 modules of ExecuTorch's Metal tests come to in Ingot's ops, under their names.
#include <cmath>

#include "conformance/graph.h"

namespace ingot::conformance {
namespace {

ValueId linear(Builder& b, ValueId x, int64_t inputs, int64_t outputs, bool bias,
               std::string_view format = "f32") {
  const Packing packing{format_named(format), Layout::kRows, outputs, inputs};
  b.scenario.tolerance = tolerance_for(packing.format.encoding);
  b.scenario.typical_value = 1;
  return b.add(op::Linear{}, {x, b.matrix(packing), bias ? b.bias(outputs) : kAbsent});
}

auto layer(int64_t rows, int64_t inputs, int64_t outputs, bool bias, std::string_view format = "f32") {
  return [=](Builder& b) {
    b.output(linear(b, Graph(b).floats({rows, inputs}), inputs, outputs, bias, format));
  };
}

auto int4_layer(int64_t rows, int64_t inputs, int64_t outputs, bool bias = false) {
  return layer(rows, inputs, outputs, bias, "int4/32+offset");
}

ValueId three_taps(Builder& b, ValueId x, int64_t inputs, int64_t outputs, int64_t stride, int64_t padding,
                   bool bias) {
  const op::Window window{{1, 3}, {1, stride}, {1, 1}, {0, padding}, {0, padding}};
  return linear(b, b.add(op::Patches{window}, {x}), 3 * inputs, outputs, bias);
}

auto convolution(bool bias) {
  return [=](Builder& b) {
    b.output(three_taps(b, Graph(b).floats({2, 1, 10, 3}), 3, 5, 1, bias ? 1 : 0, bias));
  };
}

void voxtral_convolutions(Builder& b) {
  const op::Unary gelu{op::Activation::kGelu};
  const ValueId first = b.add(gelu, {three_taps(b, Graph(b).floats({1, 1, 100, 128}), 128, 160, 1, 1, true)});
  b.output(b.add(gelu, {three_taps(b, first, 160, 160, 2, 1, true)}));
}

struct Attention {
  bool heads_first = false;  // as PyTorch's contiguous tensors have them
  bool one_key_head = false;
  bool masked = false;
  bool causal = false;
  bool twice = false;
  int64_t size = 64;

  void operator()(Builder& b) const {
    constexpr int64_t kTime = 19, kHeads = 4;
    Graph g(b);
    const auto input = [&](int64_t heads) {
      if (!heads_first) return g.floats({2, kTime, heads, size});
      return b.add(op::Transpose{{0, 2, 1, 3}}, {g.floats({2, heads, kTime, size})});
    };
    const int64_t key_heads = one_key_head ? 1 : kHeads;
    const ValueId q = input(kHeads), k = input(key_heads), v = input(key_heads);
    const op::Attend attend{1 / std::sqrt(static_cast<float>(size)), causal};
    const ValueId result = b.add(attend, {q, k, v, masked ? g.floats({1, 1, kTime, kTime}) : kAbsent});
    b.output(twice ? b.add(op::Binary{}, {result, b.add(attend, {k, v, q})}) : result);
  }
};

void sum_of_two(Builder& b) {
  Graph g(b);
  g.check(op::Binary{}, {g.floats({10}), g.floats({10})});
}

void mm(Builder& b) {
  Graph g(b);
  g.check(op::Matmul{}, {g.floats({3, 4}), g.floats({4, 5})});
}

void narrow_last_dim(Builder& b) {
  Graph g(b);
  g.check(op::Narrow{.axis = 2, .start = 8, .count = 8}, {g.floats({2, 4, 16})});
}

void top_k_rows(Builder& b) {
  Graph g(b);
  b.output(g.check(op::TopK{4}, {g.floats({3, 64})}) + 1);
}

// Each row times the int4 matrices of the expert that it chooses.
void chosen_experts(Builder& b) {
  constexpr int64_t kExperts = 4, kWidth = 64, kHidden = 32;
  const Format format = format_named("int4/32+offset");
  Graph g(b);
  b.output(b.experts({.chosen = 1}, {g.floats({2, kWidth}), g.floats({2, kExperts}),
                                     b.matrix({format, Layout::kRows, kExperts * 2 * kHidden, kWidth}),
                                     b.matrix({format, Layout::kRows, kExperts * kWidth, kHidden})}));
  // Two products in a row, of which the first is multiplied by itself.
  b.scenario.tolerance = 2 * kIntegerTolerance;
}

void gated_delta_rule(Builder& b) {
  constexpr int64_t kTime = 4;
  const op::GatedDelta delta{2, 2, 16, 16};
  b.scenario.module.states.push_back({.name = "matrices", .slot_floats = delta.slot_floats()});
  Graph g(b);
  b.output(b.add(delta,
                 {g.floats({kTime, delta.qkv_width()}), g.floats({kTime, delta.value_width()}),
                  g.floats({kTime, int64_t{2} * delta.heads}), b.gain(delta.heads), b.bias(delta.heads),
                  b.gain(delta.value_size)},
                 0));
  b.scenario.calls[0].batch = {{0, kTime}};
}

}  // namespace

void add_executorch_cases(std::vector<Case>& cases) {
  const std::vector<Case> modules = {
      {"add", sum_of_two},
      {"mm", mm},
      {"mm_weight_param", layer(3, 4, 5, false)},
      {"linear_nobias", layer(127, 7, 101, false)},
      {"linear_bias", layer(127, 7, 101, true)},
      {"linear_nobias_int4", int4_layer(127, 128, 256)},
      {"linear_bias_int4", int4_layer(127, 128, 256, true)},
      {"linear_int4_qmv_impl", int4_layer(1, 640, 8198)},
      {"linear_int4_qmv_impl_small_odd", int4_layer(1, 32, 3)},
      {"linear_int4_qmv_impl_small_even", int4_layer(1, 32, 10)},
      {"conv1d_nobias", convolution(false)},
      {"conv1d_bias", convolution(true)},
      {"conv1d_voxtral", voxtral_convolutions},
      {"sdpa", Attention{.heads_first = true}},
      {"sdpa_add", Attention{.heads_first = true, .twice = true}},
      {"sdpa_strided", Attention{}},
      {"sdpa_strided_broadcast", Attention{.one_key_head = true}},
      {"sdpa_strided_broadcast_attn_mask", Attention{.one_key_head = true, .masked = true}},
      {"sdpa_contiguous_causal", Attention{.heads_first = true, .causal = true}},
      {"sdpa_strided_causal", Attention{.causal = true}},
      {"sdpa_head_dim_256", Attention{.heads_first = true, .size = 256}},
      {"narrow_last_dim", narrow_last_dim},
      {"topk", top_k_rows},
      {"gather_qmv", chosen_experts},
      {"gated_delta_rule", gated_delta_rule}};
  for (const Case& each : modules) cases.push_back({"executorch/" + each.name, each.build});
}

}  // namespace ingot::conformance
