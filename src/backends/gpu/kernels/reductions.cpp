#include "backends/gpu/kernels/kernels.h"
#include "runtime/walk.h"

namespace ingot::gpu {

void reduce(Planner& planner, const Step& step, const Plan& /*plan*/) {
  constexpr int64_t kLeastPart = 8;
  // Where lines lie side by side, a work group takes enough of them to read whole sectors.
  constexpr int64_t kSectorLines = 8;
  const auto options = step.options<op::Reduce>();
  const Tensor& x = step.inputs[0];
  const Around around(x.shape, options.axis);
  const int64_t lines = around.outer * around.inner;
  const auto parts = static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(
      around.length / kLeastPart, 1, kBaselineThreads / std::min(around.inner, kSectorLines))));
  planner.launch_over(lines * parts, {.shader = "reduce_axis",
                                      .constants = {options.reduction, x.dtype == DType::kI32, parts},
                                      .parameters = {lines, around.length, around.inner},
                                      .reads = {x.region},
                                      .writes = {step.outputs[0].region}});
}

void cumulate(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  const Around around(x.shape, step.options<op::Cumulate>().axis);
  const int64_t lines = around.outer * around.inner;
  planner.launch_over(lines, {.shader = "cumulate",
                              .constants = {x.dtype == DType::kI32},
                              .parameters = {lines, around.length, around.inner},
                              .reads = {x.region},
                              .writes = {step.outputs[0].region}});
}

void launch_softmax(Planner& planner, const SoftmaxRows& rows, Region result) {
  constexpr int64_t kLongRow = 1024;
  const Shape strides = broadcast_strides(rows.mask.shape, 4);
  planner.launch({.shader = "softmax",
                  .threads = rows.width < kLongRow ? 32 : kBaselineThreads,
                  .constants = {rows.logarithm, static_cast<bool>(rows.mask), rows.attend.causal,
                                rows.attend.hidden_is_nan},
                  .parameters = {rows.count, rows.width, rows.attend.scale, rows.heads, rows.queries,
                                 rows.first_query, strides[0], strides[1], strides[2], strides[3]},
                  .reads = {rows.scores, rows.mask.region},
                  .writes = {result},
                  .groups = {std::min(rows.count, kMostGroups), 1, 1}});
}

void softmax(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  const auto options = step.options<op::Softmax>();
  launch_softmax(planner,
                 {x.region, x.rows(), x.width(), options.logarithm, {.hidden_is_nan = options.hidden_is_nan}},
                 step.outputs[0].region);
}

void top_k(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  planner.launch({.shader = "top_k",
                  .constants = {x.dtype == DType::kI32, step.options<op::TopK>().smallest},
                  .parameters = {x.rows(), x.width(), step.outputs[0].width()},
                  .reads = {x.region},
                  .writes = {step.outputs[0].region, step.outputs[1].region},
                  .groups = {std::min(x.rows(), kMostGroups), 1, 1}});
}

}  // namespace ingot::gpu
