#include "compiler/nn/layers.h"

#include <cmath>

#include "base/notice.h"

namespace ingot::nn {

Array operator+(Array a, Array b) { return a.graph->apply(op::Binary{op::Arithmetic::kAdd}, {a, b}); }
Array operator*(Array a, Array b) { return a.graph->apply(op::Binary{op::Arithmetic::kMultiply}, {a, b}); }
Array silu(Array x) { return x.graph->apply(op::Unary{op::Activation::kSilu}, {x}); }
Array take_rows(Array x, Array rows) { return x.graph->apply(op::TakeRows{}, {x, rows}); }

Array embedding(const Scope& scope, Array ids, int64_t vocabulary, int64_t width) {
  return scope.graph().apply(op::Embed{}, {ids, scope.matrix("weight", vocabulary, width)});
}

Array linear(const Scope& scope, Array x, int64_t features, bool bias) {
  return scope.graph().apply(op::Linear{}, {x, scope.matrix("weight", features, x.width()),
                                            bias ? scope.tensor("bias", {features}) : Array{}});
}

Array rms_norm(const Scope& scope, Array x, float epsilon, int64_t size) {
  return scope.graph().apply(op::Norm{epsilon}, {x, scope.tensor("weight", {size > 0 ? size : x.width()})});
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
  const int state = scope.graph().builder().state({.name = scope.path(),
                                                   .kv_heads = static_cast<int>(k.width() / head_size),
                                                   .head_size = static_cast<int>(head_size)});
  const op::Attention options{.scale = 1 / std::sqrt(static_cast<float>(head_size)),
                              .window = static_cast<int>(window)};
  return scope.graph().apply(options, {q, k, v}, state);
}

Array output_head(const Scope& head, const Scope& embedding, Array x, int64_t vocabulary, bool tied) {
  Builder& builder = head.graph().builder();
  const Source own = head.find("weight");
  if (!tied && !own) {
    refuse(
        "{}: has no {}, and {} does not set tie_word_embeddings. Get the complete checkpoint, or set that "
        "key if "
        "the model is tied",
        builder.checkpoint().path.string(), head.name("weight"), builder.checkpoint().config.origin());
  }
  if (tied && own && !have_equal_values(*own, *embedding.find("weight"))) {
    notice(
        "The checkpoint's {} differs from the embedding, so it is kept although tie_word_embeddings is set",
        head.name("weight"));
    tied = false;
  }
  if (tied) builder.ignore(head.name("weight"));
  return linear(tied ? embedding : head, x, vocabulary);
}

}  // namespace ingot::nn
