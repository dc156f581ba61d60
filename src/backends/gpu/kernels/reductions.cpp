#include <cmath>

#include "backends/gpu/kernels/kernels.h"
#include "runtime/walk.h"

namespace ingot::gpu {
namespace {

// x is [outer, length, inner].
void launch_reduce(Planner& planner, op::Reduction reduction, const Tensor& x, Region result) {
  constexpr int64_t kLeastPart = 8;
  // Where lines lie side by side, a work group takes enough of them to read whole sectors.
  constexpr int64_t kSectorLines = 8;
  const Around around(x.shape, 1);
  const int64_t lines = around.outer * around.inner;
  const auto parts = static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(
      around.length / kLeastPart, 1, kBaselineThreads / std::min(around.inner, kSectorLines))));
  planner.launch_over(lines * parts, {.shader = "reduce_axis",
                                      .constants = {reduction, x.dtype == DType::kI32, parts},
                                      .parameters = {lines, around.length, around.inner},
                                      .reads = {x.region},
                                      .writes = {result}});
}

void merge_sort(Planner& planner, const Step& step, const std::vector<Word>& constants) {
  const Tensor& x = step.inputs[0];
  const auto room = [&] {
    return std::vector{planner.scratch(x.elements() * kElementBytes),
                       planner.scratch(x.elements() * kElementBytes)};
  };
  std::vector<Region> from = {x.region, {}}, next = room(), spare = room();
  for (int64_t run = 1; run < x.width(); run *= 2) {
    const bool is_last = 2 * run >= x.width();
    planner.launch_over(
        x.elements(),
        {.shader = "merge_runs",
         .constants = constants,
         .parameters = {x.elements(), x.width(), run, is_last ? step.outputs[0].width() : x.width()},
         .reads = from,
         .writes = is_last ? std::vector{step.outputs[0].region, step.outputs[1].region} : next});
    from = next;
    std::swap(next, spare);
  }
}

}  // namespace

void reduce(Planner& planner, const Step& step, const Plan& /*plan*/) {
  constexpr int64_t kLongLine = 1024, kFewLines = 8192;
  const auto options = step.options<op::Reduce>();
  Tensor x = step.inputs[0];
  const Around around(x.shape, options.axis);
  x.shape = {around.outer, around.length, around.inner};
  // A few long lines would leave most of the device idle, so equal stretches of them are reduced first.
  if (around.length >= kLongLine && around.outer * around.inner < kFewLines &&
      options.reduction < op::Reduction::kArgMaximum) {
    auto stretches = static_cast<int64_t>(std::sqrt(around.length));
    while (around.length % stretches != 0) --stretches;
    const Region partial = planner.scratch(around.outer * stretches * around.inner * kElementBytes);
    x.shape = {around.outer * stretches, around.length / stretches, around.inner};
    launch_reduce(planner, options.reduction, x, partial);
    x = {{around.outer, stretches, around.inner}, partial, nullptr, x.dtype};
  }
  launch_reduce(planner, options.reduction, x, step.outputs[0].region);
}

void cumulate(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  constexpr int64_t kLongLine = 1024;
  const auto options = step.options<op::Cumulate>();
  const Around around(x.shape, options.axis);
  const int64_t lines = around.outer * around.inner;
  const int64_t parts = around.length >= kLongLine && lines < around.length ? kBaselineThreads : 1;
  planner.launch_over(lines * parts, {.shader = "cumulate",
                                      .constants = {options.arithmetic, x.dtype == DType::kI32, parts},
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
  constexpr int64_t kMostPicked = 32;  // one after another
  const std::vector<Word> constants = {x.dtype == DType::kI32, step.options<op::TopK>().smallest};
  if (step.outputs[0].width() > kMostPicked) return merge_sort(planner, step, constants);
  planner.launch({.shader = "top_k",
                  .constants = constants,
                  .parameters = {x.rows(), x.width(), step.outputs[0].width()},
                  .reads = {x.region},
                  .writes = {step.outputs[0].region, step.outputs[1].region},
                  .groups = {std::min(x.rows(), kMostGroups), 1, 1}});
}

}  // namespace ingot::gpu
