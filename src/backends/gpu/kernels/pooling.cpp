#include "ir/ops/pooling.h"

#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {

void pool_rows(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  launch_elements(planner, step, "pool_rows", 2, {step.options<op::PoolRows>().pooling},
                  {step.outputs[0].elements(), x.width(), x.rows()});
}

}  // namespace ingot::gpu
