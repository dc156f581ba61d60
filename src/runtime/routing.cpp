#include "runtime/routing.h"

#include <cmath>
#include <numeric>

namespace ingot {
namespace {

float logistic(float logit) { return 1 / (1 + std::exp(-logit)); }

// Brings the indices of the `count` largest keys to the front. The order is total, even when a key is NaN.
void sort_best(std::span<int> indices, int count, std::span<const float> keys) {
  std::ranges::partial_sort(indices, indices.begin() + count, [&](int a, int b) {
    const std::strong_ordering larger = std::strong_order(keys[a], keys[b]);
    return larger != 0 ? larger > 0 : a < b;
  });
}

// Narrows `candidates`, which come in their own order, to those of the best groups.
std::span<int> within_best_groups(const op::Route& route, std::span<const float> keys,
                                  std::span<int> candidates) {
  const int size = static_cast<int>(keys.size()) / route.groups;
  std::array<float, op::Route::kMostGroups> merits{};
  std::array<int, op::Route::kMostGroups> groups{};
  for (int group = 0; group < route.groups; ++group) {
    const std::span members = candidates.subspan(int64_t{group} * size, size);
    sort_best(members, route.group_best, keys);
    for (const int expert : members.first(route.group_best)) merits[group] += keys[expert];
    groups[group] = group;
  }
  sort_best(std::span(groups).first(route.groups), route.chosen_groups, merits);
  const std::span kept = candidates.first(int64_t{route.chosen_groups} * size);
  for (int i = 0; i < std::ssize(kept); ++i) kept[i] = groups[i / size] * size + i % size;
  return kept;
}

}  // namespace

void route_token(const op::Route& route, std::span<const float> logits, const float* bias, int32_t* experts,
                 float* weights) {
  const int routed = static_cast<int>(logits.size()) - route.shared;
  const std::span own = logits.first(routed);
  // Scores are in the order of their logits, so mostly only the chosen ones need to be worked out.
  const bool ranks_scores = bias != nullptr || route.limits_groups();
  const bool is_softmax = route.scoring == op::Scoring::kSoftmax;
  const float peak = std::ranges::max(own);
  float total = 1;
  if (is_softmax && (ranks_scores || !route.renormalize)) {
    total = 0;
    for (const float logit : own) total += std::exp(logit - peak);
  }
  const auto score = [&](int expert) {
    return is_softmax ? std::exp(own[expert] - peak) / total : logistic(own[expert]);
  };

  std::array<float, op::kMostExperts> biased;  // NOLINT(*-member-init)
  std::array<int, op::kMostExperts> order;     // NOLINT(*-member-init)
  for (int expert = 0; ranks_scores && expert < routed; ++expert)
    biased[expert] = score(expert) + (bias != nullptr ? bias[expert] : 0);
  const std::span<const float> keys = ranks_scores ? std::span<const float>(biased).first(routed) : own;
  std::span<int> candidates = std::span(order).first(routed);
  std::iota(candidates.begin(), candidates.end(), 0);
  if (route.limits_groups()) candidates = within_best_groups(route, keys, candidates);
  sort_best(candidates, route.chosen, keys);

  float sum = 1e-20F;
  for (int i = 0; i < route.chosen; ++i) {
    experts[i] = candidates[i];
    sum += weights[i] = score(candidates[i]);
  }
  for (int i = 0; i < route.chosen; ++i)
    weights[i] = weights[i] / (route.renormalize ? sum : 1) * route.scale;
  for (int i = 0; i < route.shared; ++i) {
    experts[route.chosen + i] = routed + i;
    weights[route.chosen + i] = logistic(logits[routed + i]);
  }
}

}  // namespace ingot
