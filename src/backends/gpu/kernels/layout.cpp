#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/walk.h"

namespace ingot::gpu {
namespace {

void launch_move(Planner& planner, const Step& step, const Move& move) {
  planner.launch_over(element_count(move.walk.shape), with_walk(move.walk, kMostAxes,
                                                                {.shader = "move",
                                                                 .parameters = {move.from, move.to},
                                                                 .reads = {step.inputs[move.input].region},
                                                                 .writes = {step.outputs[0].region}}));
}

// Those of selection.glsl.
std::vector<Word> selection_parameters(const Step& step, int64_t count) {
  const Shape &x = step.inputs[0].shape, &indices = step.inputs[1].shape;
  const Shape strides = broadcast_strides(indices, 3);
  return {count, x[1], indices[1], x[2], strides[0], strides[1], strides[2]};
}

}  // namespace

void moves(Planner& planner, const Step& step, const Plan& /*plan*/) {
  for (const Move& move : moves_of(step)) launch_move(planner, step, move);
}

void iota(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto [start, count, stride] = step.options<op::Iota>();
  planner.launch_over(
      count, {.shader = "iota", .parameters = {count, start, stride}, .writes = {step.outputs[0].region}});
}

void gather(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& y = step.outputs[0];
  planner.launch_over(y.elements(), {.shader = "gather",
                                     .parameters = selection_parameters(step, y.elements()),
                                     .reads = {step.inputs[1].region, step.inputs[0].region},
                                     .writes = {y.region}});
}

void scatter(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& y = step.outputs[0];
  const auto options = step.options<op::Scatter>();
  const int64_t lines = options.distinct ? step.inputs[2].elements() : y.shape[0] * y.shape[2];
  launch_move(planner, step, whole_move(step));
  if (lines == 0) return;
  planner.launch_over(
      lines, {.shader = "scatter",
              .constants = {options.arithmetic, y.dtype == DType::kI32, options.accumulate, options.distinct},
              .parameters = selection_parameters(step, lines),
              .reads = {step.inputs[1].region, step.inputs[2].region},
              .writes = {y.region}});
}

}  // namespace ingot::gpu
