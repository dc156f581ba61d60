#include "backends/cuda/hopper/recurrent.h"

#include "backends/cuda/hopper/products.h"

namespace ingot::gpu::hopper {

bool is_delta_step(const Plan& plan, const Step& step) {
  const auto delta = match<op::GatedDelta>(step.node);
  return delta && delta->key_size == kDeltaSize && delta->value_size == kDeltaSize &&
         plan.batch_shape.leading_singles == plan.batch_shape.sequences && is_first_on_state(plan, step);
}

void plan_delta_step(Launcher& launcher, Planner& planner, const Plan& plan, const Step& step,
                     const Activations& y) {
  using enum op::GatedDelta::Input;
  const auto delta = step.options<op::GatedDelta>();
  const auto input = [&](op::GatedDelta::Input index) { return pointer_to(step.inputs[index].region); };
  launcher.launch(
      planner,
      {.module = "recurrent", .kernel = "delta_step", .grid = {delta.heads, plan.batch_shape.sequences, 1}},
      DeltaStep{input(kQkv), input(kZ), input(kBa), input(kRate), input(kBias), input(kGain),
                pointer_to(step.pages.whole()), sequences_of(plan, step), delta.heads, delta.key_heads,
                op::GatedDelta::kLengthEpsilon, delta.epsilon,
                y.data != nullptr ? y : in_rows(step.outputs[0].region, delta.value_width())});
}

}  // namespace ingot::gpu::hopper
