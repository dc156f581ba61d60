#include <cmath>

#include "random_graphs/generator.h"

namespace ingot::conformance {
namespace {

int64_t any_width(Generator& g) { return g.one_in(2) ? g.between(1, 100) : g.one_of({16, 32, 64, 96, 160}); }

int add_state(Generator& g, State state) {
  std::vector<State>& states = g.b.scenario.module.states;
  state.name = str("state{}", states.size());
  states.push_back(std::move(state));
  return static_cast<int>(states.size()) - 1;
}

void row_linear(Generator& g, Term x) { g.linear(x, g.one_in(3) ? g.width(x) : any_width(g)); }

void row_unary(Generator& g, Term x) { g.unary(x); }

void row_binary(Generator& g, Term x) {
  const Term y = g.one_in(4)   ? Term{g.b.bias(g.one_of<int64_t>({1, g.width(x)}))}
                 : g.one_in(4) ? g.floats({g.rows, 1})
                               : g.like(g.type(x));
  g.arithmetic(x, y);
}

int64_t divisor_of(Generator& g, int64_t number) {
  int64_t divisor = g.between(1, number);
  while (number % divisor != 0) ++divisor;
  return divisor;
}

void row_norm(Generator& g, Term x) { g.norm(x, divisor_of(g, g.width(x))); }

// A slice of one row needs no copy if it starts at a round offset.
void slice(Generator& g, Term x) {
  int64_t start = g.between(0, g.width(x) - 1);
  if (g.one_in(2)) start -= start % 64;
  g.moved(op::Slice{start, g.between(1, g.width(x) - start)}, x);
}

void by_heads(Generator& g, Term x) {
  const int64_t size = divisor_of(g, g.width(x));
  const ValueId heads = g.b.add(op::Reshape{{g.width(x) / size, size}}, {x.id});
  const ValueId scaled = g.b.add(op::Binary{op::Arithmetic::kMultiply}, {heads, g.b.gain(size)});
  g.rounded(op::Reshape{{g.width(x)}}, {scaled}, x.size);
}

void embed(Generator& g, Term x) {
  const auto count = static_cast<int32_t>(g.between(1, 50));
  const ValueId table = g.b.matrix(g.packing(count, g.width(x)), g.b.uneven(count, g.width(x)));
  g.arithmetic(x, g.rounded(op::Embed{}, {g.integers({g.rows}, -1, count).id, table}));
}

void row_convolve(Generator& g, Term x) {
  const int size = g.one_of({1, 2, 3}), before = static_cast<int>(g.between(0, size - 1));
  g.linear(g.moved(op::Unfold{size, 1, before, size - 1 - before}, x), any_width(g));
}

void causal_conv(Generator& g, Term x) {
  const op::CausalConv conv{.size = g.one_of({2, 3, 4})};
  const int state = add_state(g, {.slot_floats = conv.slot_floats(g.width(x))});
  g.rounded(conv, {x.id, g.b.bias(conv.size * g.width(x))}, x.size, state);
}

// Queries and keys get a norm and a rotation, mostly both or neither, as only pairs are fused.
void attention(Generator& g, Term x) {
  using enum Encoding;
  const int size = g.one_of({8, 16, 24, 32, 64}), kv_heads = g.one_of({1, 2, 3});
  const int64_t keys = int64_t{kv_heads} * size, queries = keys * g.one_of({1, 2, 3});
  const Term qkv = g.linear(x, queries + 2 * keys);
  const ValueId positions = g.integers({g.rows}, 0, 9).id;
  const ValueId frequencies = g.b.dense(g.b.uniform(size / g.one_of({2, 4}), 0, 0.5F));
  const Term rotary = g.rounded(op::Rotary{}, {positions, frequencies});
  const bool normed = g.one_in(2), turned = g.one_in(2);
  const auto prepared = [&](int64_t start, int64_t width) {
    Term part = g.moved(op::Slice{start, width}, qkv);
    if (normed != g.one_in(8)) part = g.rounded(op::Norm{0.25F}, {part.id, g.b.gain(size)});
    if (turned != g.one_in(8)) part = g.rounded(op::Rope{size}, {part.id, rotary.id}, part.size);
    return part.id;
  };
  const Encoding encoding = g.narrow ? g.one_of({kF16, kInt8}) : kF32;
  g.allow(tolerance_for(encoding));
  const int state = add_state(g, {.kv_heads = kv_heads, .head_size = size, .encoding = encoding});
  const op::Attention op{.scale = 1 / (qkv.size * std::sqrt(static_cast<float>(size))),
                         .window = g.one_of({0, 0, 5, 70})};
  g.rounded(op,
            {prepared(0, queries), prepared(queries, keys), g.moved(op::Slice{queries + keys, keys}, qkv).id},
            qkv.size, state);
}

void mixture(Generator& g, Term x) {
  const int64_t width = g.one_of({16, 48, 64}), hidden = g.one_of({8, 32, 40}), experts = g.between(4, 7);
  x = g.linear(x, width);
  const ValueId chosen =
      g.b.add(op::Route{g.one_of({1, 2, 3}), g.one_of({0, 1})}, {g.floats({g.rows, experts}).id});
  g.rounded(op::Mixture{},
            {x.id, chosen, chosen + 1, g.b.matrix(g.packing(experts * 2 * hidden, width)),
             g.b.matrix(g.packing(experts * width, hidden)), g.one_in(2) ? g.like(g.type(x)).id : kAbsent},
            x.size * x.size + 1);
}

constexpr std::array kSteps = {row_linear,   row_linear,  row_linear, row_unary, row_binary,
                               row_binary,   row_norm,    slice,      by_heads,  embed,
                               row_convolve, causal_conv, attention,  attention, mixture};

std::vector<Run> draw_batch(Generator& g) {
  const int64_t longest = g.one_of({1, 1, 3, 9, 45});
  std::vector<Run> batch;
  for (int64_t first = g.between(0, 2), count = g.one_of({1, 1, 2, 3}); count > 0; --count) {
    batch.push_back({static_cast<int>((first + count) % 3), g.between(1, longest)});
  }
  return batch;
}

}  // namespace

void draw_row_graph(Builder& builder) {
  Generator g(builder);
  g.floats({g.rows, any_width(g)});
  for (int64_t left = g.between(2, 7); left > 0; --left) {
    const Term x = g.earlier();
    kSteps[g.between(0, std::ssize(kSteps) - 1)](g, x);
  }
  g.finish();
  for (int64_t left = g.between(2, 5); left > 0; --left) {
    const std::vector<Run> batch = draw_batch(g);
    g.call(total_rows(batch));
    builder.scenario.calls.back().batch = batch;
  }
}

}  // namespace ingot::conformance
