#include "compiler/pt2/ops/attention.h"

#include <cmath>

#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/ops/lowerings.h"

namespace ingot::pt2 {
namespace {

// A score that is replaced by this or less counts as hidden, and so does one to which it is added.
constexpr double kHidden = -1e9;
// Nothing is left of a score to which this is added.
constexpr double kDrowning = -1e30;

std::optional<Scores> start_scores(const Array& a, const Array& b, const Array& result) {
  if (a.rank() < 2 || b.rank() < 2 || a.scores || b.is_constant()) return std::nullopt;
  const Sizes batch = batch_of(result);
  return Scores{{expand_batch(a, batch), swap_last_axes(expand_batch(b, batch))}, batch};
}

std::optional<Scores> scaled(Scores scores, std::optional<double> factor) {
  if (!factor || !std::isfinite(*factor) || *factor <= 0) return std::nullopt;
  scores.attention.scale *= *factor;
  if (std::optional<Array>& mask = scores.attention.mask) mask = *mask * *factor;
  return scores;
}

Scores masked(Scores scores, const Array& more, const Sizes& shape) {
  std::optional<Array>& mask = scores.attention.mask;
  mask = expand(mask ? reshape(*mask, shape) + more : as_real(more), shape);
  return scores;
}

// where(condition, a, b), of which one is the scores.
std::optional<Scores> chosen(const Array& condition, const Array& a, const Array& b) {
  if (b.scores && b.scores->normalized) {
    const bool is_zeroing = condition.scores && condition.scores->search == Scores::kSeesNone &&
                            a.uniform() == 0 &&
                            condition.scores->attention.queries.id == b.scores->attention.queries.id;
    if (!is_zeroing) return std::nullopt;
    Scores zeroed = *b.scores;
    zeroed.attention.hidden_is_nan = false;
    return zeroed;
  }
  const Array &kept = a.scores ? a : b, &filler = a.scores ? b : a;
  const double value = filler.uniform().value_or(0);
  if (!kept.scores || kept.scores->normalized || kept.scores->search != Scores::kNone || value > kHidden)
    return std::nullopt;
  // It replaces the mask so far, and drowns the score, so that a row without any other stays uniform.
  Scores scores = *kept.scores;
  std::optional<Array>& mask = scores.attention.mask;
  const Operand before = mask ? Operand(reshape(*mask, kept.shape)) : 0, hidden = std::min(value, kDrowning);
  mask = expand(a.scores ? where(condition, before, hidden) : where(condition, hidden, before), kept.shape);
  return scores;
}

std::optional<Scores> searched(const OpCall& call, Scores scores) {
  constexpr std::array kSteps = {"eq", "logical_not", "any", "logical_not", ""};
  if (scores.normalized || call.name() != kSteps[scores.search]) return std::nullopt;
  if (call.name() == "eq" && call.other().uniform() != -INFINITY) return std::nullopt;
  if (call.name() == "any" && (call.integers("dim") != Shape{-1} || !call.flag("keepdim")))
    return std::nullopt;
  scores.search = static_cast<Scores::Search>(scores.search + 1);
  return scores;
}

std::optional<Scores> continued(const OpCall& call, const Array& x, const Array& result) {
  Scores scores = *x.scores;
  if (call.is_among("eq logical_not any")) return searched(call, scores);
  const bool keeps_rows = result.is_real() && result.rank() >= 2 && result.size(-1) == x.size(-1) &&
                          result.size(-2) == x.size(-2) && product(result.shape) == product(x.shape);
  if (!keeps_rows || scores.search != Scores::kNone) return std::nullopt;
  if (call.is_among(
          "view _unsafe_view reshape expand clone contiguous to _to_copy type_as dropout alias detach")) {
    if (result.rank() - 2 > std::ssize(scores.batch)) scores.batch = batch_of(result);
    return scores;
  }
  if (scores.normalized) return std::nullopt;
  if (call.is_among("softmax _softmax _safe_softmax")) {
    scores.normalized = Array::checked_axis(call.integer("dim"), x.rank()) == x.rank() - 1;
    scores.attention.hidden_is_nan = call.name() != "_safe_softmax";
    return scores.normalized ? std::optional(scores) : std::nullopt;
  }
  if (call.name() == "masked_fill") return chosen(call.tensor("mask"), call.tensor("value"), x);
  if (call.name() == "add" && !call.has("alpha")) return masked(scores, call.other(), x.shape);
  if (call.name() == "mul") return scaled(scores, call.other().uniform());
  if (call.name() == "div" && !call.has("rounding_mode"))
    return scaled(scores, 1 / call.other().uniform().value_or(0));
  return std::nullopt;
}

std::optional<Scores> follow(const OpCall& call, const Array& result) {
  if (call.is_among("matmul bmm mm")) return start_scores(call.self(), call.other(), result);
  if (call.name() == "baddbmm" && call.number("beta", 1) == 1) {
    std::optional<Scores> scores = start_scores(call.tensor("batch1"), call.tensor("batch2"), result);
    if (scores) scores = scaled(*scores, call.number("alpha", 1));
    return scores ? std::optional(masked(*scores, call.self(), result.shape)) : std::nullopt;
  }
  if (call.name() == "where" && call.has("self")) {
    const Array a = call.tensor("self"), b = call.tensor("other");
    if ((a.scores ? a : b).shape != result.shape) return std::nullopt;
    return chosen(call.tensor("condition"), a, b);
  }
  if (call.operation().first().kind != Argument::kTensor) return std::nullopt;
  const Array x = call.self();
  return x.scores ? continued(call, x, result) : std::nullopt;
}

Array shared_among(const Array& x, const Formula& heads) {
  const Array apart = unsqueeze(x, -3);
  const Array repeated = expand(apart, with_size(apart.shape, -3, floor_divide(heads, x.size(-3))));
  return reshape(repeated, with_size(x.shape, -3, heads));
}

Results scaled_dot_product(const OpCall& call) {
  if (call.number("dropout_p", 0) > 0) refuse("is random. Call .eval() on the model before exporting it");
  Attention attention{call.tensor("query"), call.tensor("key")};
  Array values = call.tensor("value");
  if (attention.queries.rank() > 2 && attention.keys.rank() > 2 && attention.queries.size(-3) != 1) {
    attention.keys = shared_among(attention.keys, attention.queries.size(-3));
    values = shared_among(values, attention.queries.size(-3));
  }
  const Formula scale =
      call.has("scale") ? call.size("scale") : Formula::apply("pow", {attention.queries.size(-1), -0.5});
  attention.scale = scale.constant().value_or(1);
  if (!scale.constant())
    attention.queries = attention.queries * scalar(call.graph(), scale, ElementType::kF32);
  attention.causal = call.flag("is_causal");
  attention.mask = call.optional_tensor(call.has("attn_bias") ? "attn_bias" : "attn_mask");
  if (attention.mask && !attention.mask->is_real()) attention.mask = where(*attention.mask, 0, -INFINITY);
  return attend(attention, values);
}

constexpr Lowering kAttentionOps[] = {
    {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu "
     "_scaled_dot_product_flash_attention "
     "_scaled_dot_product_efficient_attention",
     scaled_dot_product},
};

}  // namespace

std::shared_ptr<const Scores> follow_scores(const OpCall& call, const Array& result) {
  const std::optional<Scores> scores = follow(call, result);
  return scores ? std::make_shared<Scores>(*scores) : nullptr;
}

Array matmul_or_attend(const Array& a, const Array& b) {
  if (!a.scores || !a.scores->normalized || b.rank() < 2 ||
      broadcast(batch_of(a), batch_of(b)) != batch_of(a))
    return matmul(a, b);
  const Sizes& batch = a.scores->batch;
  Attention attention = a.scores->attention;
  attention.queries = reshape_batch(attention.queries, batch);
  attention.keys = reshape_batch(attention.keys, batch);
  if (attention.mask) attention.mask = reshape_batch(*attention.mask, batch);
  return reshape_batch(attend(attention, reshape_batch(expand_batch(b, batch_of(a)), batch)), batch_of(a));
}

Lowerings attention_ops() { return kAttentionOps; }

}  // namespace ingot::pt2
