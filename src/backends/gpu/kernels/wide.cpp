#include "backends/gpu/kernels/kernels.h"
#include "runtime/walk.h"

namespace ingot::gpu {
namespace {

void launch_on_words(Planner& planner, const Step& step, int64_t count, Launch launch) {
  for (const Tensor& words : step.inputs) launch.reads.push_back(words.region);
  for (const Tensor& words : step.outputs) launch.writes.push_back(words.region);
  planner.launch_over(count, std::move(launch));
}

}  // namespace

void wide_binary(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const int64_t count = step.outputs[0].elements();
  launch_on_words(planner, step, count,
                  {.shader = "wide_binary",
                   .constants = {step.options<op::WideBinary>().arithmetic},
                   .parameters = {count}});
}

void wide_cumulate(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::WideCumulate>();
  const Around around(step.inputs[0].shape, options.axis);
  const int64_t lines = around.outer * around.inner;
  launch_on_words(planner, step, lines,
                  {.shader = "wide_cumulate",
                   .constants = {options.arithmetic},
                   .parameters = {lines, around.length, around.inner}});
}

}  // namespace ingot::gpu
