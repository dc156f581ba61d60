#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {
namespace {

void copy_rows(Planner& planner, const Step& step, bool chosen, int64_t start) {
  const Tensor& x = step.inputs[0];
  const Tensor& y = step.outputs[0];
  launch_elements(planner, step, "copy_rows", 2, {chosen},
                  {y.elements(), y.width(), start, x.rows(), x.width()});
}

}  // namespace

void slice(Planner& planner, const Step& step, const Plan& /*plan*/) {
  copy_rows(planner, step, false, step.options<op::Slice>().start);
}

void unfold(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Unfold>();
  const Tensor& x = step.inputs[0];
  const Tensor& y = step.outputs[0];
  launch_elements(
      planner, step, "unfold", 1, {},
      {y.elements(), y.width(), options.stride * x.width(), options.before * x.width(), x.elements()});
}

void take_rows(Planner& planner, const Step& step, const Plan& /*plan*/) {
  copy_rows(planner, step, true, 0);
}

}  // namespace ingot::gpu
