// How op::Mixture picks a token's experts, for the back ends that run on this processor.
#pragma once

#include <span>

#include "ir/ops/mixture.h"

namespace ingot {

struct Route {
  int expert = 0;
  float weight = 0;
};

// Fills mixture.active() routes: the chosen experts from the likeliest down, then the shared ones.
void route(const op::Mixture& mixture, std::span<const float> logits, std::span<Route> routes);

}  // namespace ingot
