#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {

namespace {

// Short enough to be read in one go, long enough that one work group soon joins them all.
constexpr int64_t kStrandLength = 32;
constexpr int64_t kStrandBytes = 16;
constexpr int kScanThreads = 32;

}  // namespace

void sample(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& logits = step.inputs[0];
  const int threads = planner.threads_up_to(256);
  const int64_t strands = round_up(ceil_div(logits.width(), kStrandLength), threads);
  const Region summaries = planner.scratch(logits.rows() * strands * kStrandBytes);
  planner.launch({.shader = "sample_scan",
                  .threads = kScanThreads,
                  .constants = {strands, ceil_div(logits.width(), strands)},
                  .parameters = {logits.width()},
                  .reads = {logits.region, step.inputs[1].region},
                  .writes = {summaries},
                  .groups = {strands / kScanThreads, logits.rows(), 1}});
  planner.launch({.shader = planner.with_subgroups("sample_pick"),
                  .threads = threads,
                  .constants = {strands, ceil_div(logits.width(), strands)},
                  .parameters = {logits.width()},
                  .reads = {logits.region, step.inputs[1].region, summaries},
                  .writes = {step.outputs[0].region},
                  .groups = {1, logits.rows(), 1}});
}

void adjust(Planner& planner, const Step& step, const Plan& /*plan*/) {
  constexpr int64_t kTile = 1024;
  const Tensor& logits = step.inputs[0];
  planner.launch({.shader = "adjust",
                  .constants = {kTile},
                  .parameters = {logits.width(), step.inputs[2].elements()},
                  .reads = {logits.region, step.inputs[1].region, step.inputs[2].region},
                  .writes = {step.outputs[0].region},
                  .groups = {ceil_div(logits.width(), kTile), logits.rows(), 1}});
}

void pool_tail(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& logits = step.inputs[0];
  planner.launch({.shader = planner.with_subgroups("pool_tail"),
                  .threads = planner.threads_up_to(1024),
                  .parameters = {logits.width()},
                  .reads = {logits.region, step.inputs[1].region},
                  .writes = {step.outputs[0].region},
                  .groups = {1, logits.rows(), 1}});
}

void score(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& logits = step.inputs[0];
  const int threads = planner.threads_up_to(256);
  const int64_t strands = round_up(ceil_div(logits.width(), kStrandLength), threads);
  const Region summaries = planner.scratch(logits.rows() * strands * kStrandBytes);
  const std::vector<Word> constants = {strands, ceil_div(logits.width(), strands)};
  const std::vector<Word> parameters = {logits.width(), step.outputs[0].width()};
  planner.launch({.shader = "score_scan",
                  .threads = kScanThreads,
                  .constants = constants,
                  .parameters = parameters,
                  .reads = {logits.region, step.inputs[1].region, step.inputs[3].region},
                  .writes = {summaries},
                  .groups = {strands / kScanThreads, logits.rows(), 1}});
  planner.launch({.shader = planner.with_subgroups("score_pick"),
                  .threads = threads,
                  .constants = constants,
                  .parameters = parameters,
                  .reads = {logits.region, step.inputs[1].region, step.inputs[3].region, summaries,
                            step.inputs[2].region},
                  .writes = {step.outputs[0].region, step.outputs[1].region},
                  .groups = {1, logits.rows(), 1}});
}

}  // namespace ingot::gpu
