#include "compiler/pt2/arrays/products.h"

#include "compiler/pt2/arrays/arithmetic.h"

namespace ingot::pt2 {
namespace {

Sizes with_batch(const Array& x, Sizes batch) {
  batch.insert(batch.end(), {x.size(-2), x.size(-1)});
  return batch;
}

// The one matrix that a constant holds, however often it repeats it.
std::optional<Array> sole_matrix(const Array& x) {
  if (!x.is_constant() || !x.size(-1).constant() || !x.size(-2).constant() || product(x.shape) == 0)
    return std::nullopt;
  const Array least = unexpanded(x);
  if (product(batch_of(least)) != 1) return std::nullopt;
  return expand(reshape_batch(least, {}), {x.size(-2), x.size(-1)});
}

// Moves a multiplication by a constant from x into `scale`.
Array without_scale(Array x, double& scale) {
  const Node* maker = x.graph->producer(x.graph->before_views(x.id));
  const auto unary = match<op::Unary>(maker);
  if (!unary || unary->activation != Activation::kNone || unary->shift != 0) return x;
  scale *= unary->scale;
  x.id = maker->inputs[0];
  return x;
}

// [batch, heads, rows, columns]
Array with_four_axes(const Array& x) {
  if (x.rank() == 2) return reshape_batch(x, {1, 1});
  return reshape_batch(x, {product(std::span(x.shape).first(x.rank() - 3)), x.size(-3)});
}

}  // namespace

Sizes batch_of(const Array& x) {
  return {x.shape.begin(), x.shape.begin() + Array::checked_axis(-2, x.rank())};
}
Array expand_batch(const Array& x, const Sizes& batch) { return expand(x, with_batch(x, batch)); }
Array reshape_batch(const Array& x, const Sizes& batch) { return reshape(x, with_batch(x, batch)); }

Array linear(const Array& x, const Array& weight, const std::optional<Array>& bias) {
  Graph& graph = *x.graph;
  const bool is_matrix = weight.rank() == 2 && x.is_real() && !x.is_constant() && sole_matrix(weight);
  const auto emit = [&](ValueId id, const Sizes& shape) {
    return graph.emit(node_of(op::Linear{}, {id, graph.matrix(dense(weight), weight.type)}), shape);
  };
  // The width may be a formula that PyTorch's guards allow only one value.
  const Array result =
      is_matrix ? map_rows(relabel(x, with_size(x.shape, -1, weight.size(1))), weight.size(0), emit)
                : matmul(x, weight.rank() < 2 ? weight : swap_last_axes(weight));
  return bias ? result + *bias : result;
}

Array multiply_matrices(Array a, Array b) {
  const Sizes batch = broadcast(batch_of(a), batch_of(b));
  const Formula rows = a.size(-2), columns = b.size(-1);
  const auto prepare = [&](Array x) {
    x = expand_batch(x, batch);
    if (batch.size() > op::Matmul::kMostBatchAxes) x = reshape_batch(x, {product(batch)});
    return expand(unexpanded(x), with_batch(x, batch_of(unexpanded(x))));
  };
  a = prepare(a);
  b = prepare(b);
  const Shape places = inverse_of(memory_order(b));
  const bool transposed = places[b.rank() - 1] < places[b.rank() - 2];
  Sizes shape = broadcast(batch_of(a), batch_of(b));
  shape.insert(shape.end(), {rows, columns});
  const Node node = node_of(op::Matmul{transposed}, {dense(a), dense(transposed ? swap_last_axes(b) : b)});
  const Array result = whole(*a.graph, a.graph->emit(node, shape), a.type);
  if (batch.size() <= op::Matmul::kMostBatchAxes) return expand_batch(result, batch);
  return reshape_batch(expand_batch(result, {product(batch)}), batch);
}

Array matmul(const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() == 0) refuse("expected vectors or matrices");
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  if (!a.is_real() || !b.is_real())
    return squeeze(reduce(Reduction::kSum, unsqueeze(a, -1) * unsqueeze(b, -3), {-2}), -2);
  const Sizes batch = broadcast(batch_of(a), batch_of(b));
  if (const std::optional<Array> matrix = sole_matrix(b); matrix && !a.is_constant())
    return expand_batch(linear(a, swap_last_axes(*matrix)), batch);
  if (const std::optional<Array> matrix = sole_matrix(a); matrix && !b.is_constant())
    return expand_batch(swap_last_axes(linear(swap_last_axes(b), *matrix)), batch);
  return multiply_matrices(a, b);
}

Array normalize(const Array& x, double epsilon, bool centred) {
  const Formula& width = x.size(-1);
  if (!width.constant()) {
    const Array y = centred ? x - reduce(Reduction::kMean, x, {-1}) : x;
    return y * math(MathFunction::kInverseSqrt, reduce(Reduction::kMean, y * y, {-1}) + epsilon);
  }
  const ValueId gain = dense(filled(*x.graph, {width}, 1, ElementType::kF32));
  return map_rows(x, width, [&](ValueId id, const Sizes& shape) {
    return x.graph->emit(node_of(op::Norm{static_cast<float>(epsilon), centred}, {id, gain}), shape);
  });
}

Array attend(const Attention& attention, Array values) {
  double scale = attention.scale;
  Array q = without_scale(attention.queries, scale), k = without_scale(attention.keys, scale);
  if (q.rank() < 2 || k.rank() < 2 || values.rank() < 2) refuse("expected matrices to attend with");
  const Sizes batch = broadcast(batch_of(q), broadcast(batch_of(k), batch_of(values)));
  const auto prepare = [&](const Array& x) { return with_four_axes(expand_batch(x, batch)); };
  q = prepare(q);
  k = prepare(k);
  values = prepare(values);
  // The kernels share keys and values among heads by themselves.
  const Array fewer_keys = without_repeats(k, 1), fewer_values = without_repeats(values, 1);
  if (fewer_keys.size(1) == fewer_values.size(1)) std::tie(k, values) = std::pair(fewer_keys, fewer_values);

  Node node = node_of(op::Attend{static_cast<float>(scale), attention.causal, attention.hidden_is_nan});
  for (const Array* x : {&q, &k, &values}) node.inputs.push_back(dense(move_axis(*x, 1, 2)));
  if (attention.mask && attention.mask->uniform() != 0) {
    Sizes scores = batch;
    scores.insert(scores.end(), {q.size(2), k.size(2)});
    node.inputs.push_back(dense(unexpanded(with_four_axes(expand(*attention.mask, scores)))));
  }
  const ValueId id = q.graph->emit(std::move(node), {q.size(0), q.size(2), q.size(1), values.size(3)});
  return reshape_batch(move_axis(whole(*q.graph, id, q.type), 2, 1), batch);
}

}  // namespace ingot::pt2
