#pragma once

#include "runtime/plan.h"

namespace ingot {

// The least that a step must move and compute, against which a profile measures its kernel.
struct StepCost {
  double bytes = 0;
  double operations = 0;
};

StepCost cost_of(const Step& step, const Batch& batch);

}  // namespace ingot
