#include "runtime/routing.h"

#include <cmath>
#include <numeric>

namespace ingot {

void route(const op::Mixture& mixture, std::span<const float> logits, std::span<Route> routes) {
  const int routed = static_cast<int>(logits.size()) - mixture.shared;
  std::array<int, op::Mixture::kMostExperts> storage;  // NOLINT(*-member-init)
  const std::span order = std::span(storage).first(routed);
  std::iota(order.begin(), order.end(), 0);
  // A total order, which stays one when a logit is NaN.
  std::ranges::partial_sort(order, order.begin() + mixture.chosen, [&](int a, int b) {
    const std::strong_ordering larger = std::strong_order(logits[a], logits[b]);
    return larger != 0 ? larger > 0 : a < b;
  });
  float total = 0;
  for (int i = 0; i < mixture.chosen; ++i) {
    routes[i] = {order[i], std::exp(logits[order[i]] - logits[order[0]])};
    total += routes[i].weight;
  }
  for (int i = 0; i < mixture.chosen; ++i) routes[i].weight /= total;
  for (int i = 0; i < mixture.shared; ++i) {
    routes[mixture.chosen + i] = {routed + i, 1 / (1 + std::exp(-logits[routed + i]))};
  }
}

}  // namespace ingot
