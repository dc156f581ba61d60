#include "ir/ops/sample.h"

#include <cmath>

#include "backends/cpu/loops.h"
#include "base/sampling.h"

namespace ingot::cpu {
namespace {

int32_t draw(std::span<const float> logits, const op::SampleSettings& settings, std::vector<float>& scratch) {
  const std::optional<int32_t> likeliest = likeliest_id(logits);
  if (!likeliest) return op::kBrokenLogits;
  if (!(settings.temperature > 0) || logits[*likeliest] == -INFINITY) return *likeliest;
  const Filters filters{settings.temperature, settings.top_k, settings.top_p, settings.min_p};
  const float floor = least_kept_logit(logits, logits[*likeliest], filters, scratch);
  return draw_id(logits, *likeliest, floor, settings.temperature, settings.key);
}

}  // namespace

Task make_sample(const TaskContext& context) {
  const Step& step = context.step;
  const float* logits = floats(step.inputs[0]);
  const int64_t width = step.inputs[0].width();
  const auto* settings = host_data<op::SampleSettings>(step.inputs[1].region);
  int32_t* ids = integers(step.outputs[0]);
  auto& scratch = context.workers.candidates;
  for (std::vector<float>& candidates : scratch) candidates.reserve(width);
  return for_rows(context, step.inputs[0].rows(), width, [=, &scratch](int64_t row, int thread) {
    const auto count = static_cast<size_t>(std::clamp<int64_t>(settings[row].limit, 0, width));
    ids[row] = draw({logits + row * width, count}, settings[row], scratch[thread]);
  });
}

}  // namespace ingot::cpu
