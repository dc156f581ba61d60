#include "ir/ops/sample.h"

#include <cmath>
#include <functional>

#include "backends/reference/kernels.h"
#include "base/gumbel.h"

namespace ingot::reference {
namespace {

// The smallest logit that the filters keep.
double threshold(std::span<const float> logits, const op::SampleSettings& settings) {
  std::vector<float> sorted(logits.begin(), logits.end());
  std::ranges::sort(sorted, std::greater());
  if (settings.top_k > 0 && settings.top_k < std::ssize(sorted)) {
    const float last = sorted[settings.top_k - 1];
    std::erase_if(sorted, [&](float logit) { return logit < last; });
  }
  const auto weight = [&](double logit) { return std::exp((logit - sorted[0]) / settings.temperature); };
  double total = 0;
  for (const float logit : sorted) total += weight(logit);
  size_t kept = 1;
  for (double mass = 1; kept < sorted.size(); mass += weight(sorted[kept++])) {
    if ((settings.top_p < 1 && mass >= settings.top_p * total) || weight(sorted[kept]) < settings.min_p)
      break;
  }
  return sorted[kept - 1];
}

int32_t draw(std::span<const float> logits, const op::SampleSettings& settings) {
  if (logits.empty() || std::ranges::any_of(logits, [](float x) { return !(x < INFINITY); }))
    return op::kBrokenLogits;
  if (settings.temperature == 0)
    return static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin());
  const double lowest = threshold(logits, settings);
  int32_t best = 0;
  double best_score = -INFINITY;
  for (int32_t id = 0; id < std::ssize(logits); ++id) {
    const double score = double{logits[id]} / settings.temperature + gumbel_noise(settings.key, id);
    if (logits[id] >= lowest && score > best_score) {
      best = id;
      best_score = score;
    }
  }
  return best;
}

}  // namespace

void sample(const Step& step, const Plan& /*plan*/) {
  const Tensor& logits = step.inputs[0];
  for (int64_t row = 0; row < logits.rows(); ++row) {
    const op::SampleSettings& settings = host_data<op::SampleSettings>(step.inputs[1].region)[row];
    const auto count = static_cast<size_t>(std::clamp<int64_t>(settings.limit, 0, logits.width()));
    integers(step.outputs[0])[row] = draw({floats(logits) + row * logits.width(), count}, settings);
  }
}

}  // namespace ingot::reference
