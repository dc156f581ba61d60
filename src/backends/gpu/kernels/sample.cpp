#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {

void sample(Planner& planner, const Step& step, const Plan& /*plan*/) {
  // Short enough to be read in one go, long enough that one work group soon joins them all.
  constexpr int64_t kStrandLength = 32;
  constexpr int64_t kStrandBytes = 16;
  const Tensor& logits = step.inputs[0];
  const int threads = planner.threads_up_to(256);
  const int64_t strands = round_up(ceil_div(logits.width(), kStrandLength), threads);
  const Region summaries = planner.scratch(logits.rows() * strands * kStrandBytes);
  constexpr int kScanThreads = 32;
  planner.launch({.shader = "sample_scan",
                  .threads = kScanThreads,
                  .constants = {strands, ceil_div(logits.width(), strands)},
                  .parameters = {logits.width()},
                  .reads = {logits.region, step.inputs[1].region},
                  .writes = {summaries},
                  .groups = {strands / kScanThreads, logits.rows(), 1}});
  planner.launch({.shader = planner.with_subgroups("sample_pick"),
                  .threads = threads,
                  .constants = {strands},
                  .parameters = {logits.width()},
                  .reads = {logits.region, step.inputs[1].region, summaries},
                  .writes = {step.outputs[0].region},
                  .groups = {1, logits.rows(), 1}});
}

}  // namespace ingot::gpu
