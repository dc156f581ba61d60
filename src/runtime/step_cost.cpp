#include "runtime/step_cost.h"

#include "ir/ops.h"

namespace ingot {

StepCost cost_of(const Step& step, const Batch& batch) {
  int64_t bytes = 0;
  double operations = 0;
  for (const Tensor& output : step.outputs) bytes += output.elements() * kElementBytes;
  for (const Tensor& input : step.inputs) {
    if (input.matrix == nullptr) {
      if (input) bytes += input.elements() * kElementBytes;
    } else if (const auto mixture = match<op::Mixture>(step.node)) {
      const int64_t experts = step.inputs[op::Mixture::kLogits].width(), tokens = step.outputs[0].rows();
      bytes += input.matrix->packing().bytes() / experts * mixture->most_used(tokens, experts);
      const int64_t expert_weights = input.elements() / experts;
      operations += 2.0 * static_cast<double>(tokens * mixture->active() * expert_weights);
    } else if (step.node->op != op::Embed::kName) {
      bytes += input.matrix->packing().bytes();
      operations += 2.0 * static_cast<double>(step.outputs[0].rows()) * static_cast<double>(input.elements());
    }
  }
  if (step.node->op == op::Matmul::kName) {
    operations += 2.0 * static_cast<double>(step.outputs[0].elements() * step.inputs[0].width());
  } else if (step.node->op == op::Attend::kName) {
    const int64_t keys = step.inputs[op::Attend::kK].shape[1];
    operations += 2.0 * static_cast<double>((step.inputs[0].elements() + step.outputs[0].elements()) * keys);
  } else if (step.state != nullptr && !step.state->is_paged()) {
    bytes += 2 * std::ssize(batch) * step.state->slot_bytes();
  } else if (step.state != nullptr && !step.outputs.empty()) {
    const bool causal = step.node->attributes["causal"] == Json(true);
    for (const BatchEntry& entry : batch) {
      const int64_t keys = entry.tables[step.state->group]->length + (step.input(1) ? entry.rows : 0);
      const int64_t pairs = entry.rows * keys - (causal ? entry.rows * (entry.rows - 1) / 2 : 0);
      bytes += keys * step.state->page_bytes() / kPageTokens;
      operations += 4.0 * static_cast<double>(pairs) * static_cast<double>(step.outputs[0].width());
    }
  }
  return {static_cast<double>(bytes), operations};
}

}  // namespace ingot
