#include "compiler/nn/layers.h"

#include <cmath>

#include "base/notice.h"
#include "compiler/readers/tensor_names.h"

namespace ingot::nn {

Array operator+(Array a, Array b) { return a.graph->apply(op::Binary{op::Arithmetic::kAdd}, {a, b}); }
Array operator*(Array a, Array b) { return a.graph->apply(op::Binary{op::Arithmetic::kMultiply}, {a, b}); }
Array scale(Array x, float factor, float shift) {
  return x.graph->apply(op::Unary{.scale = factor, .shift = shift}, {x});
}
Array activate(Array x, op::Activation activation) { return x.graph->apply(op::Unary{activation}, {x}); }
Array soft_cap(Array x, float cap) { return scale(activate(scale(x, 1 / cap), op::Activation::kTanh), cap); }
Array silu(Array x) { return activate(x, op::Activation::kSilu); }
Array gelu(Array x) { return activate(x, op::Activation::kGelu); }
Array slice(Array x, int64_t start, int64_t width) { return x.graph->apply(op::Slice{start, width}, {x}); }
Array reshape(Array x, Shape inner) { return x.graph->apply(op::Reshape{std::move(inner)}, {x}); }

Array view(Array x, const Sizes& shape) {
  Json::Array sizes;
  for (const Dim& size : shape) sizes.push_back(size.is_constant() ? Json(size.fixed()) : Json(size.text()));
  return x.graph->apply({.op = op::View::kName, .attributes = Json::Object{{"shape", sizes}}}, {x});
}

Array ones(Graph& graph, int64_t size) {
  return graph.constant(str("ones_{}", size), std::vector<float>(size, 1));
}

Array clamp(Array x, float limit) {
  Graph& graph = *x.graph;
  x = graph.apply(op::Binary{op::Arithmetic::kMinimum},
                  {x, graph.constant(str("at_most_{}", limit), {limit})});
  return graph.apply(op::Binary{op::Arithmetic::kMaximum},
                     {x, graph.constant(str("at_least_{}", -limit), {-limit})});
}

Array unfold(Array x, op::Unfold windows) { return x.graph->apply(windows, {x}); }
Array take_rows(Array x, Array rows) { return x.graph->apply(op::TakeRows{}, {x, rows}); }

Array embedding(const Scope& scope, Array ids, int64_t vocabulary, int64_t width) {
  return scope.graph().apply(op::Embed{}, {ids, scope.matrix("weight", vocabulary, width)});
}

Array linear(const Scope& scope, Array x, int64_t features, bool bias) {
  const Array matrix = scope.matrix("weight", features, x.width());
  if (!bias && !scope.find(kAdapterBias)) return scope.graph().apply(op::Linear{}, {x, matrix});
  return scope.graph().apply(op::Linear{},
                             {x, matrix, scope.tensor(bias ? "bias" : kAdapterBias, {features})});
}

Array linear_of_rows(const Scope& stored, const Scope& named, Array x, int64_t rows, bool bias,
                     const std::function<Source(Source)>& pick) {
  Graph& graph = stored.graph();
  const Array matrix =
      graph.weight(named.name("weight"), pick(stored.require("weight", {rows, x.width()})), true);
  if (!bias && !stored.find(kAdapterBias)) return graph.apply(op::Linear{}, {x, matrix});
  const Source shifts = pick(stored.require(bias ? "bias" : kAdapterBias, {rows}));
  return graph.apply(op::Linear{}, {x, matrix, graph.weight(named.name("bias"), shifts, false)});
}

Array conv1d(const Scope& scope, Array x, int64_t channels, op::Unfold windows) {
  // PyTorch keeps a channel's taps together, and a window keeps a tap's channels together.
  const int64_t inputs = x.width(), taps = windows.size;
  const Source stored = scope.require("weight", {channels, inputs, taps});
  const std::vector<float> values = stored->all_floats();
  std::vector<float> by_tap(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    by_tap[(i / (inputs * taps) * taps + i % taps) * inputs + i / taps % inputs] = values[i];
  }
  const std::string name = scope.name("weight");
  const Source matrix =
      converted(from_floats({channels, taps * inputs}, std::move(by_tap)), stored->default_format(), name);
  return scope.graph().apply(op::Linear{}, {unfold(x, windows), scope.graph().weight(name, matrix, true),
                                            scope.tensor("bias", {channels})});
}

Array layer_norm(const Scope& scope, Array x, float epsilon) {
  return scope.graph().apply(op::Norm{.epsilon = epsilon, .centred = true},
                             {x, scope.tensor("weight", {x.width()}), scope.tensor("bias", {x.width()})});
}

Array rms_norm(const Scope& scope, Array x, float epsilon, int64_t size) {
  return scope.graph().apply(op::Norm{epsilon}, {x, scope.tensor("weight", {size > 0 ? size : x.width()})});
}

Array rms_norm_plus_one(const Scope& scope, Array x, float epsilon, int64_t size) {
  std::vector<float> gain = scope.require("weight", {size > 0 ? size : x.width()})->all_floats();
  for (float& each : gain) each += 1;
  return scope.graph().apply(op::Norm{epsilon},
                             {x, scope.graph().constant(scope.name("weight"), std::move(gain))});
}

Array causal_conv(const Scope& scope, Array x, op::CausalConv options) {
  const int64_t channels = x.width();
  const std::vector<float> by_channel = scope.require("weight", {channels, 1, options.size})->all_floats();
  std::vector<float> by_tap(by_channel.size());
  for (int64_t i = 0; i < std::ssize(by_tap); ++i)
    by_tap[i] = by_channel[i % channels * options.size + i / channels];
  Graph& graph = scope.graph();
  return graph.apply(
      options, {x, graph.constant(scope.name("weight"), std::move(by_tap))},
      graph.builder().state({.name = scope.path(), .slot_floats = options.slot_floats(channels)}));
}

Array rotary(Array positions, std::vector<float> frequencies, float amplitude) {
  Graph& graph = *positions.graph;
  const std::string name = graph.function().name + ".rope_frequencies";
  return graph.apply(op::Rotary{amplitude}, {positions, graph.constant(name, std::move(frequencies))});
}

Array rope(Array x, Array rotary, int64_t head_size) {
  return x.graph->apply(op::Rope{static_cast<int>(head_size)}, {x, rotary});
}

Array attention(const Scope& scope, Array q, Array k, Array v, int64_t head_size, int64_t window) {
  const State state{.name = scope.path(),
                    .kv_heads = static_cast<int>(k.width() / head_size),
                    .head_size = static_cast<int>(head_size)};
  const op::Attention options{.scale = 1 / std::sqrt(static_cast<float>(head_size)),
                              .window = static_cast<int>(window)};
  return attend(state, options, q, k, v);
}

Array attend(const State& state, op::Attention options, Array q, Array k, Array v, Array sinks) {
  return q.graph->apply(options, {q, k, v, sinks}, q.graph->builder().state(state));
}

void remember(const State& state, Array k, Array v) {
  k.graph->apply(op::Remember{}, {k, v}, k.graph->builder().state(state));
}

Array output_head(const Scope& head, const Scope& embedding, Array x, int64_t vocabulary, bool bias) {
  Builder& builder = head.graph().builder();
  bool tied = TokenMatrices::of(builder.checkpoint().config).tied;
  const Source own = head.find("weight");
  if (!tied && !own) {
    refuse(
        "{}: has no {}, and {} does not set tie_word_embeddings. Get the complete checkpoint, or set that "
        "key if the model is tied",
        builder.checkpoint().path.string(), head.name("weight"), builder.checkpoint().config.origin());
  }
  if (tied && own && !have_equal_values(*own, *embedding.find("weight"))) {
    notice(
        "The checkpoint's {} differs from the embedding, so it is kept although tie_word_embeddings is set",
        head.name("weight"));
    tied = false;
  }
  if (tied) builder.ignore(head.name("weight"));
  if (!tied || !bias) return linear(tied ? embedding : head, x, vocabulary, bias);
  return head.graph().apply(op::Linear{}, {x, embedding.matrix("weight", vocabulary, x.width()),
                                           head.tensor("bias", {vocabulary})});
}

}  // namespace ingot::nn
