// op::Route, for the back ends that run on this processor.
#pragma once

#include <span>

#include "ir/ops/mixture.h"

namespace ingot {

// Fills one token's route.active() experts and weights: the chosen from the best down, then the shared ones.
// `bias` may be null.
void route_token(const op::Route& route, std::span<const float> logits, const float* bias, int32_t* experts,
                 float* weights);

}  // namespace ingot
