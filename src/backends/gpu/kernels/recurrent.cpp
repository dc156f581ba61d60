// The scans that keep slot state.
#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {
namespace {

using op::GatedDelta;

// A work group's share of a head's state: a line of memory across.
constexpr int kDeltaColumns = 32;

// The tokens that delta_scan takes at once: a power of two.
int64_t delta_chunk(const Properties& device, const GatedDelta& delta, int64_t longest_run) {
  const int64_t key_bytes =
      round_up(delta.key_size, 4 * kBaselineThreads / kDeltaColumns) * kElementBytes + 16;
  const auto shared_bytes = [&](int64_t chunk) {
    return chunk * (2 * key_bytes + 8 * (kBaselineThreads + chunk + 2) + 4 * kDeltaColumns);
  };
  // Longer chunks are no faster on an H200, and take a software driver many seconds to compile.
  int64_t chunk = std::min<int64_t>(device.is_software() ? 4 : 8, std::bit_floor<uint32_t>(longest_run));
  while (chunk > 1 && shared_bytes(chunk) > device.shared_memory) chunk /= 2;
  return chunk;
}

}  // namespace

void causal_conv(Planner& planner, const Step& step, const Plan& plan) {
  constexpr int kRun = op::CausalConv::kLargestSize;
  const auto conv = step.options<op::CausalConv>();
  const BatchShape& batch = plan.batch_shape;
  const int64_t channels = step.inputs[0].width();
  planner.launch(
      {.shader = "causal_conv",
       .constants = {conv.size, conv.activation, kRun},
       .parameters = {records_at(batch, step.state->group), channels},
       .reads = {step.inputs[0].region, step.inputs[1].region, plan.batch},
       .writes = {step.pages.whole(), step.outputs[0].region},
       .groups = {ceil_div(channels, kBaselineThreads), ceil_div(batch.longest_run, kRun), batch.sequences}});
}

void gated_delta(Planner& planner, const Step& step, const Plan& plan) {
  const auto delta = step.options<GatedDelta>();
  const auto input = [&](GatedDelta::Input index) { return step.inputs[index].region; };
  const BatchShape& batch = plan.batch_shape;
  const Tensor& y = step.outputs[0];
  const Region read = planner.scratch(y.elements() * kElementBytes);
  planner.launch(
      {.shader = "delta_scan",
       .constants = {delta.key_size, delta.value_size, delta.key_heads, delta.heads,
                     delta_chunk(planner.device(), delta, batch.longest_run), kDeltaColumns},
       .parameters = {records_at(batch, step.state->group), delta.slot_floats(), GatedDelta::kLengthEpsilon},
       .reads = {input(GatedDelta::kQkv), input(GatedDelta::kBa), input(GatedDelta::kRate),
                 input(GatedDelta::kBias), plan.batch},
       .writes = {step.pages.whole(), read},
       .groups = {ceil_div(delta.value_size, kDeltaColumns), delta.heads, batch.sequences}});

  const std::string_view shader = planner.with_subgroups("delta_gate");
  const int64_t heads = batch.rows * delta.heads;
  planner.launch_over(heads * planner.lanes(shader),
                      {.shader = shader,
                       .constants = {delta.value_size},
                       .parameters = {heads, delta.epsilon},
                       .reads = {read, input(GatedDelta::kZ), input(GatedDelta::kGain)},
                       .writes = {y.region}});
}

}  // namespace ingot::gpu
