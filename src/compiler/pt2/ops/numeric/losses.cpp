// The losses and distances of torch.nn.functional.
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

// As PyTorch numbers them.
enum LossReduction : uint8_t { kEach, kAveraged, kSummed };

// A row of the table, from the loss of each element.
template <auto kLoss>
Results loss_of(const OpCall& call) {
  const Array each = of<kLoss>(call)[0];
  const int64_t reduction = call.integer("reduction", kAveraged);
  return reduction == kEach ? each : reduction == kSummed ? total(each) : mean(flattened(each), {0});
}

Array huber(const OpCall& call) {
  Array gap = absolute(call.self() - call.other());
  const double edge = call.number("delta", call.number("beta", 1));
  if (edge == 0) return gap;
  const Array loss = where(less(gap, edge), gap * gap * 0.5, (gap - edge / 2) * edge);
  return call.name() == "huber_loss" ? loss : loss / edge;
}

Array binary_cross_entropy(const OpCall& call) {
  const Array p = call.self(), target = call.other();
  require(both(at_most(0, p), at_most(p, 1)), "a probability lies outside 0 to 1. Check the inputs");
  return ((target - 1) * maximum(log1p(p * -1), -100) - target * maximum(log(p), -100)) *
         call.tensor("weight", 1);
}

Array binary_cross_entropy_of_logits(const OpCall& call) {
  const Array x = call.self(), target = call.other();
  return ((1 - target) * x + softplus(x * -1) * ((call.tensor("pos_weight", 1) - 1) * target + 1)) *
         call.tensor("weight", 1);
}

Array divergence(const OpCall& call) {
  const Array x = call.self(), target = call.other();
  return call.flag("log_target") ? exp(target) * (target - x) : times_logarithm(target, target) - target * x;
}

Array poisson(const OpCall& call) {
  const Array x = call.self(), target = call.other();
  Array loss = call.flag("log_input") ? exp(x) - target * x : x - target * log(x + call.number("eps"));
  if (!call.flag("full")) return loss;
  return loss + where(at_most(target, 1), 0, target * log(target) - target + log(target * (2 * kPi)) * 0.5);
}

Array cosine_embedding(const OpCall& call) {
  const Array a = call.self(), b = call.other(), target = call.tensor("target");
  const auto dot = [](const Array& x, const Array& y) { return squeeze(sum(x * y, {-1}), -1); };
  const Array cosine = dot(a, b) / sqrt((dot(a, a) + 1e-12) * (dot(b, b) + 1e-12));
  return where(equal(target, 1), 1 - cosine,
               where(equal(target, -1), maximum(cosine - call.number("margin", 0), 0), 0));
}

Array hinge_embedding(const OpCall& call) {
  const Array x = call.self(), target = call.other();
  return where(equal(target, 1), 0, maximum(call.number("margin", 1) - x, 0)) +
         where(equal(target, -1), 0, x);
}

Array distance_between(const OpCall& call, const Array& a, const Array& b) {
  return vector_norm(with_an_axis(a - b + call.number("eps", 1e-6)), call.number("p", 2), {-1});
}

Array triplet_margin(const OpCall& call) {
  const Array anchor = call.self(), positive = call.other(), negative = call.tensor("negative");
  Array apart = distance_between(call, anchor, negative);
  if (call.flag("swap")) apart = minimum(apart, distance_between(call, positive, negative));
  return maximum(distance_between(call, anchor, positive) - apart + call.number("margin", 1), 0);
}

Array as_rows(const Array& x) { return x.rank() == 2 ? x : unsqueeze(flattened(x), 0); }

Array multi_margin(const OpCall& call) {
  const Array x = as_rows(call.self()), target = reshape(call.other(), {x.size(0), 1});
  check_indices(target, 0, x.size(1));
  Array gaps = maximum(call.number("margin", 1) - take_along(x, 1, target) + x, 0);
  if (call.number("p", 1) == 2) gaps = gaps * gaps;
  if (call.has("weight")) gaps = gaps * take(flattened(call.tensor("weight")), 0, target);
  return mean(where(equal(places_along(x, 1), target), 0, gaps), {1});
}

// A row's labels end at its first negative one.
Array multilabel_margin(const OpCall& call) {
  const Array x = as_rows(call.self()), target = as_rows(call.other());
  check_indices(target, -1, x.size(1));
  const Array counts = equal(cumulate(less(target, 0), 1), 0),
              labels = where(counts, target, whole_number(call.graph(), x.size(1)));
  const Array is_label = put_along(filled(call.graph(), x.shape, 0, ElementType::kBool), 1, labels,
                                   whole_number(call.graph(), 1));
  const Array gaps = maximum(1 - unsqueeze(take_along(x, 1, labels), 2) + unsqueeze(x, 1), 0);
  return sum(where(both(unsqueeze(counts, 2), logical_not(unsqueeze(is_label, 1))), gaps, 0), {1, 2}) /
         real_number(call.graph(), x.size(1));
}

// nll_loss, and cross_entropy for classes or for probabilities.
Results classification_loss(const OpCall& call) {
  Graph& graph = call.graph();
  const int64_t axis = call.self().rank() == 1 ? 0 : 1, reduction = call.integer("reduction", kAveraged);
  const Array x =
      call.name() == "cross_entropy_loss" ? softmax(call.self(), axis, {true, true}) : call.self();
  const Array classes = real_number(graph, x.size(axis)),
              weights = expand(as_real(call.tensor("weight", 1)), {x.size(axis)});
  const Array surprises = x * along_axis(weights, axis, x.rank()) * -1;
  const double smoothing = call.number("label_smoothing", 0);
  Array each, shares;
  if (call.other().is_real()) {
    each = sum(surprises * (call.other() * (1 - smoothing) + smoothing / classes), {axis});
    shares = filled(graph, each.shape, 1, ElementType::kF32);
  } else {
    const Array counts = unsqueeze(differ(call.other(), call.tensor("ignore_index", -100)), axis);
    const Array target = where(counts, unsqueeze(call.other(), axis), 0);
    check_indices(target, 0, x.size(axis));
    each = take_along(surprises, axis, target);
    if (smoothing > 0) each = each * (1 - smoothing) + sum(surprises, {axis}) * (smoothing / classes);
    each = where(counts, each, 0);
    shares = where(counts, take(weights, 0, target), 0);
  }
  if (reduction == kEach) return each;
  return std::vector{reduction == kSummed ? total(each) : total(each) / total(shares), total(shares)};
}

// Between each row of a and each of b.
Array all_distances(const OpCall& call, const Array& a, const Array& b) {
  return squeeze(vector_norm(unsqueeze(a, -2) - unsqueeze(b, -3), call.number("p", 2), {-1}), -1);
}

// For many rows PyTorch takes the squares apart into a product, and so does not hold every difference.
Results cross_distances(const OpCall& call) {
  constexpr int kFewRows = 25;
  const Array a = call.self(), b = call.other();
  const int64_t mode = call.integer("compute_mode", 0);
  const auto are_few = [](const Array& x) { return x.size(-2).constant().value_or(kInfinite) <= kFewRows; };
  if (call.number("p", 2) != 2 || mode == 2 || (mode == 0 && are_few(a) && are_few(b)))
    return all_distances(call, a, b);
  return sqrt(maximum(
      sum(a * a, {-1}) + swap_last_axes(sum(b * b, {-1})) - multiply_matrices(a, swap_last_axes(b)) * 2, 0));
}

Results distances_within(const OpCall& call) {
  const Array all = all_distances(call, call.self(), call.self());
  const Array is_above = flattened(less(places_along(all, 0), places_along(all, 1)));
  return take(flattened(all), 0, first_true_places(is_above, call.result_size(0), 0));
}

constexpr Lowering kLossOps[] = {
    {"l1_loss", loss_of<[](A a, A b) { return absolute(a - b); }>},
    {"mse_loss", loss_of<[](A a, A b) { return (a - b) * (a - b); }>},
    {"huber_loss smooth_l1_loss", loss_of<huber>},
    {"soft_margin_loss", loss_of<[](A x, A target) { return log1p(exp(x * target * -1)); }>},
    {"binary_cross_entropy", loss_of<binary_cross_entropy>},
    {"binary_cross_entropy_with_logits", loss_of<binary_cross_entropy_of_logits>},
    {"kl_div", loss_of<divergence>},
    {"poisson_nll_loss", loss_of<poisson>},
    {"cosine_embedding_loss", loss_of<cosine_embedding>},
    {"hinge_embedding_loss", loss_of<hinge_embedding>},
    {"margin_ranking_loss", loss_of<[](C call) {
       return maximum((call.other() - call.self()) * call.tensor("target") + call.number("margin", 0), 0);
     }>},
    {"triplet_margin_loss", loss_of<triplet_margin>},
    {"multi_margin_loss", loss_of<multi_margin>},
    {"multilabel_margin_loss multilabel_margin_loss_forward", loss_of<multilabel_margin>},
    {"cross_entropy_loss nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward",
     classification_loss},
    {"pairwise_distance", of<[](C call) { return distance_between(call, call.self(), call.other()); }>},
    {"dist",
     of<[](C call) { return vector_norm(flattened(call.self() - call.other()), call.number("p", 2), {0}); }>},
    {"cdist _cdist_forward _euclidean_dist", cross_distances},
    {"pdist _pdist_forward", distances_within},
};

}  // namespace

Lowerings loss_ops() { return kLossOps; }

}  // namespace ingot::pt2
