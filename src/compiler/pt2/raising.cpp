#include "compiler/pt2/raising.h"

#include <cmath>
#include <numbers>

#include "compiler/pt2/arrays/arithmetic.h"
#include "ir/rewrite.h"

namespace ingot::pt2 {
namespace {

using enum Arithmetic;

// Of an activation that is spelled out.
constexpr int kLongestChain = 9;

std::optional<std::pair<ValueId, ValueId>> operands_of(const Graph& graph, ValueId id,
                                                       Arithmetic arithmetic) {
  const Node* node = graph.producer(graph.before_views(id));
  const auto binary = match<op::Binary>(node);
  if (!binary || binary->arithmetic != arithmetic) return std::nullopt;
  return std::pair(node->inputs[0], node->inputs[1]);
}

// NaN for one that is not smooth.
double apply(Activation activation, double x) {
  switch (activation) {
    case op::Activation::kClippedSilu:
    case Activation::kNone: return x;
    case Activation::kSigmoid: return 1 / (1 + std::exp(-x));
    case Activation::kTanh: return std::tanh(x);
    case Activation::kSilu: return x / (1 + std::exp(-x));
    case Activation::kGelu: return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    default: break;
  }
  return NAN;
}

// The value of `id` when `source` is x, or NaN unless it is a smooth function of that alone.
double sample(Graph& graph, ValueId id, ValueId source, double x, int depth = 0) {
  if (id == source) return x;
  if (graph.is_constant(id)) return graph.number(id).value_or(NAN);
  const Node* node = graph.producer(id);
  if (node == nullptr || depth == kLongestChain) return NAN;
  const auto input = [&](size_t index) { return sample(graph, node->inputs[index], source, x, depth + 1); };
  if (const auto unary = match<op::Unary>(node))
    return apply(unary->activation, input(0) * unary->scale + unary->shift);
  if (const auto math = match<op::Math>(node); math && math->function == MathFunction::kErf)
    return std::erf(input(0));
  const auto binary = match<op::Binary>(node);
  if (!binary || binary->arithmetic > kDivide) return NAN;
  const double a = input(0), b = std::isnan(a) ? a : input(1);
  const std::array results = {a + b, a - b, a * b, a / b};
  return results[static_cast<size_t>(binary->arithmetic)];
}

// There are many ways to write a GELU. Smooth functions this short that agree at a few points are the same.
void raise_activation(Graph& graph, ValueId id) {
  constexpr std::array kPoints = {-6.0, -2.3, -0.9, -0.2, 0.4, 1.3, 2.7, 9.0};
  if (!operands_of(graph, id, kMultiply) && !match<op::Unary>(graph.producer(id))) return;
  ValueId source = id;
  for (int depth = 0; depth < kLongestChain; ++depth) {
    const Node* node = graph.producer(source);
    if (node == nullptr || node->inputs.empty()) return;
    source = graph.is_constant(node->inputs[0]) ? node->inputs.back() : node->inputs[0];
    if (graph.shape(source) != graph.shape(id) || graph.dtype(source) != DType::kF32) return;
    for (const Activation activation : {Activation::kGelu, Activation::kGeluTanh, Activation::kSilu}) {
      const auto agrees = [&](double x) {
        return std::abs(sample(graph, id, source, x) - apply(activation, x)) < 1e-6;
      };
      if (!std::ranges::all_of(kPoints, agrees)) continue;
      graph.replace(id, node_of(op::Unary{activation}, {source}));
      return;
    }
  }
}

// What `id` holds the mean of each row of, if those are the rows of `like`.
std::optional<ValueId> averaged(const Graph& graph, ValueId id, ValueId like) {
  const Node* node = graph.producer(graph.before_views(id));
  const auto mean = match<op::Reduce>(node);
  if (!mean || mean->reduction != Reduction::kMean) return std::nullopt;
  const Sizes& shape = graph.shape(node->inputs[0]);
  const bool fits =
      shape[mean->axis] == graph.shape(like).back() && product(std::span(shape).subspan(mean->axis + 1)) == 1;
  return fits ? std::optional(graph.before_views(node->inputs[0])) : std::nullopt;
}

// x * rsqrt(mean(x * x) + epsilon), or x / sqrt(...), where x may be y - mean(y).
void raise_norm(Graph& graph, ValueId id, Arithmetic arithmetic, MathFunction root) {
  const auto operands = operands_of(graph, id, arithmetic);
  if (!operands || graph.before_views(id) != id) return;
  const auto [x, factor] = *operands;
  const Sizes shape = graph.shape(id), one_a_row = with_size(shape, -1, 1);
  const Node* rooting = graph.producer(graph.before_views(factor));
  const auto math = match<op::Math>(rooting);
  if (!math || math->function != root || !shape.back().constant() || graph.shape(x) != shape ||
      graph.shape(factor) != one_a_row)
    return;
  const Node* adding = graph.producer(rooting->inputs[0]);
  const auto sum = match<op::Unary>(adding);
  if (!sum || sum->activation != Activation::kNone || sum->scale != 1) return;
  const std::optional<ValueId> squares = averaged(graph, adding->inputs[0], x);
  const auto square = squares ? operands_of(graph, *squares, kMultiply) : std::nullopt;
  if (!square || square->first != square->second ||
      graph.before_views(square->first) != graph.before_views(x))
    return;

  const auto difference = operands_of(graph, x, kSubtract);
  const bool centred = difference && graph.shape(difference->first) == shape &&
                       graph.shape(difference->second) == one_a_row &&
                       averaged(graph, difference->second, x) == graph.before_views(difference->first);
  const ValueId gain = dense(filled(graph, {shape.back()}, 1, ElementType::kF32));
  graph.replace(id, node_of(op::Norm{sum->shift, centred}, {centred ? difference->first : x, gain}));
}

void fold_channels(Graph& graph, ValueId id, Arithmetic arithmetic, const std::vector<int>& readers) {
  enum Input : uint8_t { kX, kWeight, kShift, kInputs };
  const auto operands = operands_of(graph, id, arithmetic);
  if (!operands || graph.before_views(id) != id) return;
  const auto [before, constant] = *operands;
  const Sizes channels = {graph.shape(id).back()};
  if (graph.producer(before) == nullptr || readers[before] != 1 || !graph.is_constant(constant) ||
      graph.shape(before) != graph.shape(id) || graph.shape(constant) != channels)
    return;
  Node node = *graph.producer(before);
  // The runtime adds a depthwise convolution's bias.
  if (node.op == op::Pool::kName && arithmetic == kMultiply && node.inputs.size() > kWeight &&
      graph.is_constant(node.inputs[kWeight])) {
    node.inputs[kWeight] = dense(whole(graph, node.inputs[kWeight], ElementType::kF32) *
                                 whole(graph, constant, ElementType::kF32));
    return graph.replace(id, std::move(node));
  }
  const bool is_linear = node.op == op::Linear::kName &&
                         (arithmetic == kAdd ||
                          (readers[node.inputs[kWeight]] == 1 && !graph.keeps_codes(node.inputs[kWeight])));
  if (!is_linear && (node.op != op::Norm::kName || graph.shape(node.inputs[kWeight]) != channels)) return;

  const auto array = [&](ValueId value) { return whole(graph, value, ElementType::kF32); };
  const ValueId shift = input_or_absent(node, kShift);
  if (arithmetic == kAdd || shift != kAbsent) {
    node.inputs.resize(kInputs);
    node.inputs[kShift] =
        shift == kAbsent ? constant : dense(binary(arithmetic, array(shift), array(constant)));
  }
  if (arithmetic == kMultiply && is_linear) graph.scale_rows(node.inputs[kWeight], constant);
  if (arithmetic == kMultiply && !is_linear)
    node.inputs[kWeight] = dense(array(constant) * array(node.inputs[kWeight]));
  graph.replace(id, std::move(node));
}

}  // namespace

void raise_patterns(Graph& graph, const std::vector<ValueId>& results) {
  std::vector<int> readers = graph.count_readers(results);
  for (ValueId id = 0; id < std::ssize(readers); ++id) {
    if (readers[id] == 0 || graph.is_constant(id)) continue;
    raise_activation(graph, id);
    raise_norm(graph, id, kMultiply, MathFunction::kInverseSqrt);
    raise_norm(graph, id, kDivide, MathFunction::kSqrt);
  }
  readers = graph.count_readers(results);
  for (ValueId id = 0; id < std::ssize(readers); ++id) {
    if (readers[id] == 0 || graph.is_constant(id)) continue;
    fold_channels(graph, id, kMultiply, readers);
    fold_channels(graph, id, kAdd, readers);
  }
}

}  // namespace ingot::pt2
