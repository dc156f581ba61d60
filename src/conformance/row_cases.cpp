// The ops that work a row at a time, with neither a matrix product nor state. Each is on its own.
#include <cmath>

#include "conformance/builder.h"

namespace ingot::conformance {
namespace {

using op::Activation;
using op::Arithmetic;

// Calls a function of one [rows, width] input with one row, and with enough to be shared out.
void call_with_rows(Builder& b, int64_t width, float size = 1) {
  for (const int64_t rows : {1, 67}) b.call(rows, {blob(b.uneven(rows, width, size))});
}

void unary(Builder& b, Activation activation) {
  const ValueId x = b.input({b.begin_function(), 301});
  b.output(b.add(op::Unary{.activation = activation, .scale = 1.5F, .shift = -0.25F}, {x}));
  call_with_rows(b, 301, 2);
  // Exponentials of these overflow, and so do their cubes in f16.
  call_with_rows(b, 301, 300);
}

void gated(Builder& b, Activation activation, int64_t width) {
  b.output(b.add(op::Gated{activation}, {b.input({b.begin_function(), width})}));
  call_with_rows(b, width, 2);
}

void binary(Builder& b, Arithmetic arithmetic, const Shape& left, const Shape& right) {
  b.begin_function();
  const ValueId x = b.input({left.begin(), left.end()});
  const ValueId y = b.input({right.begin(), right.end()});
  b.output(b.add(op::Binary{arithmetic}, {x, y}));
  b.call(0, {blob(b.uniform(element_count(left), 3, 9)), blob(b.uniform(element_count(right), 0.5F, 2))});
}

struct NormSpec {
  const char* name;
  int64_t width, size;
  bool centred = false;
  bool shifted = false;
  float magnitude = 1;
  float mean = 0;
};

void norm(Builder& b, const NormSpec& spec) {
  const ValueId x = b.input({b.begin_function(), spec.width});
  b.output(b.add(op::Norm{.epsilon = 1e-5F, .centred = spec.centred},
                 {x, b.gain(spec.size), spec.shifted ? b.bias(spec.size) : kAbsent}));
  for (const int64_t rows : {1, 67}) {
    std::vector<float> values = b.uneven(rows, spec.width, spec.magnitude);
    for (float& value : values) value += spec.mean;
    b.call(rows, {blob(values)});
  }
}

void rotary(Builder& b, int pairs, float amplitude, int32_t last_position) {
  std::vector<float> frequencies(pairs);
  for (int i = 0; i < pairs; ++i) frequencies[i] = static_cast<float>(std::pow(5e5, -1.0 * i / pairs));
  const ValueId positions = b.input({b.begin_function()}, DType::kI32);
  b.output(b.add(op::Rotary{amplitude}, {positions, b.dense(frequencies)}));
  std::vector<int32_t> values = {0, 1, last_position};
  while (values.size() < 70) values.push_back(static_cast<int32_t>(b.random_bits() % last_position));
  b.call(70, {blob(values)});
}

void rope(Builder& b, int heads, int head_size, int turned) {
  const Dim rows = b.begin_function();
  const ValueId x = b.input({rows, heads * head_size});
  b.output(b.add(op::Rope{head_size}, {x, b.input({rows, turned})}));
  for (const int64_t count : {1, 35}) {
    b.call(count, {blob(b.uneven(count, heads * head_size)), blob(b.uniform(count * turned, -1, 1))});
  }
}

void slice(Builder& b, int64_t start, int64_t width) {
  b.output(b.add(op::Slice{start, width}, {b.input({b.begin_function(), 301})}));
  call_with_rows(b, 301);
}

void unfold(Builder& b, op::Unfold options) {
  const ValueId windows = b.add(options, {b.input({b.begin_function(), 43})});
  const ValueId taps = b.add(op::Reshape{{options.size, 43}}, {windows});
  b.output(b.add(op::Binary{Arithmetic::kMultiply}, {taps, b.gain(43)}));
  for (const int64_t rows : {4, 67}) b.call(rows, {blob(b.uneven(rows, 43))});
}

void take_rows(Builder& b) {
  const Dim count = b.begin_function();
  const ValueId x = b.input({5, 173});
  b.output(b.add(op::TakeRows{}, {x, b.input({count}, DType::kI32)}));
  for (const std::vector<int32_t>& rows : {std::vector{4}, {}, {0, 2, 3}, {-1, 1, 5}, {0, 1, 2, 3, 4}}) {
    b.call(std::ssize(rows), {blob(b.uneven(5, 173)), blob(rows)});
  }
}

void pool_rows(Builder& b, op::Pooling pooling) {
  const Dim texts = b.begin_function();
  const ValueId x = b.input({90, 173});
  b.output(b.add(op::PoolRows{pooling}, {x, b.input({texts, op::kRowRangeWords}, DType::kI32)}));
  const std::vector<op::RowRange> ranges = {{0, 0, 1},  {1, 1, 70}, {70, 74, 90}, {5, 5, 5},
                                            {-1, 0, 3}, {4, 2, 9},  {80, 80, 91}};
  b.call(std::ssize(ranges), {blob(b.uneven(90, 173)), blob(ranges)});
}

void rotary_by_pair(Builder& b) {
  constexpr int64_t kRows = 19, kPairs = 9;
  const ValueId positions = b.input({b.begin_function(), kPairs}, DType::kI32);
  b.output(b.add(op::Rotary{}, {positions, b.dense(b.uniform(kPairs, 0, 1))}));
  std::vector<int32_t> values(kRows * kPairs);
  for (int32_t& value : values) value = static_cast<int32_t>(b.random_bits() % 5000);
  b.call(kRows, {blob(values)});
}

void embed(Builder& b, const Packing& packing) {
  const ValueId ids = b.input({b.begin_function()}, DType::kI32);
  b.output(b.add(op::Embed{}, {ids, b.matrix(packing)}));
  const auto size = static_cast<int32_t>(packing.rows);
  b.call(1, {blob(std::vector{17})});
  b.call(9, {blob(std::vector{0, size - 1, 15, 16, size, 16, -1, 33, INT32_MAX})});
}

void add_elementwise_cases(std::vector<Case>& cases) {
  const auto activations = names_of(Activation{});
  for (size_t index = 0; index < activations.size(); ++index) {
    const auto activation = static_cast<Activation>(index);
    cases.push_back({str("unary/{}", activations[index]), [=](Builder& b) { unary(b, activation); }});
  }
  cases.push_back({"gated/silu", [](Builder& b) { gated(b, Activation::kSilu, 602); }});
  cases.push_back({"gated/gelu_tanh", [](Builder& b) { gated(b, Activation::kGeluTanh, 22); }});

  const auto add_binary = [&](const char* name, Arithmetic arithmetic, const Shape& left,
                              const Shape& right) {
    cases.push_back({str("binary/{}", name), [=](Builder& b) { binary(b, arithmetic, left, right); }});
  };
  add_binary("add", Arithmetic::kAdd, {67, 301}, {67, 301});
  add_binary("subtract_row", Arithmetic::kSubtract, {9, 43}, {43});
  add_binary("multiply_scalar", Arithmetic::kMultiply, {9, 43}, {1});
  add_binary("divide_column", Arithmetic::kDivide, {9, 43}, {9, 1});
  add_binary("divide_outer", Arithmetic::kDivide, {7, 1}, {1, 19});
  add_binary("subtract_rank4", Arithmetic::kSubtract, {3, 1, 11}, {2, 1, 5, 11});
}

}  // namespace

void add_row_cases(std::vector<Case>& cases) {
  add_elementwise_cases(cases);
  for (const NormSpec& spec : {
           NormSpec{"rms", 576, 576},
           NormSpec{"rms_narrow", 3, 3},
           NormSpec{"rms_heads", 400, 80},
           NormSpec{.name = "rms_tiny", .width = 172, .size = 172, .magnitude = 1e-3F},
           NormSpec{.name = "rms_huge", .width = 8192, .size = 8192, .magnitude = 1e6F},
           NormSpec{.name = "layer", .width = 4304, .size = 4304, .centred = true, .shifted = true},
           // Far enough from zero to defeat mean(x * x) - mean(x) * mean(x).
           NormSpec{.name = "layer_off_centre", .width = 172, .size = 172, .centred = true, .mean = 20},
       }) {
    cases.push_back({str("norm/{}", spec.name), [=](Builder& b) { norm(b, spec); }});
  }
  cases.push_back({"rotary/near", [](Builder& b) { rotary(b, 5, 1.25F, 40); }});
  cases.push_back({"rotary/far", [](Builder& b) { rotary(b, 64, 1, 131071); }});
  cases.push_back({"rope/full", [](Builder& b) { rope(b, 9, 64, 64); }});
  cases.push_back({"rope/partial", [](Builder& b) { rope(b, 3, 80, 22); }});
  cases.push_back({"slice/start", [](Builder& b) { slice(b, 0, 128); }});
  cases.push_back({"slice/end", [](Builder& b) { slice(b, 258, 43); }});
  cases.push_back(
      {"unfold/padded", [](Builder& b) { unfold(b, {.size = 3, .stride = 2, .before = 2, .after = 1}); }});
  cases.push_back({"unfold/stacked", [](Builder& b) { unfold(b, {.size = 4, .stride = 4}); }});
  cases.push_back({"take_rows/all_kinds", take_rows});
  cases.push_back({"rotary/by_pair", rotary_by_pair});
  constexpr auto kPoolings = names_of(op::Pooling{});
  for (size_t index = 0; index < kPoolings.size(); ++index) {
    cases.push_back({str("pool_rows/{}", kPoolings[index]),
                     [=](Builder& b) { pool_rows(b, static_cast<op::Pooling>(index)); }});
  }
  for (const char* name : {"f32", "f16", "bf16", "int4/32", "int4/128+offset", "int6/32", "int8/32+offset",
                           "int8/256", "int3/16", "int5/32", "int4/32+table+e8m0", "fp8/128+f32"}) {
    const Packing panels{format_named(name), Layout::kPanels, 50, 300};
    const Packing rows{format_named(name), Layout::kRows, 37, 41};
    cases.push_back({str("embed/{}/panels", label(panels.format)), [=](Builder& b) { embed(b, panels); }});
    cases.push_back({str("embed/{}/rows", label(rows.format)), [=](Builder& b) { embed(b, rows); }});
  }
}

}  // namespace ingot::conformance
