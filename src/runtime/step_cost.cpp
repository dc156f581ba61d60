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
    } else if (step.node->op != op::Embed::kName && step.node->op != op::Mixture::kName) {
      bytes += input.matrix->packing().bytes();
      operations += 2.0 * static_cast<double>(step.outputs[0].rows()) * static_cast<double>(input.elements());
    }
  }
  if (step.node->op == op::Mixture::kName) {
    const Packing& up = step.inputs[op::Mixture::kUp].matrix->packing();
    const int64_t visits = step.inputs[op::Mixture::kExperts].elements();
    const Tensor& down = step.inputs[op::Mixture::kDown];
    bytes += op::Mixture::most_bytes(up, down.matrix->packing(), visits);
    operations += 6.0 * static_cast<double>(visits * up.columns * down.width());
  } else if (step.node->op == op::Matmul::kName) {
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
      const int64_t heads = step.outputs[0].width() / step.state->value_head_size();
      const int64_t features = heads * step.state->head_size + step.outputs[0].width();
      operations += 2.0 * static_cast<double>(pairs) * static_cast<double>(features);
    }
  }
  return {static_cast<double>(bytes), operations};
}

}  // namespace ingot
