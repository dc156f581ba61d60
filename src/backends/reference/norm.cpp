#include "ir/ops/norm.h"

#include <cmath>

#include "backends/reference/kernels.h"

namespace ingot::reference {

void norm(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Norm>();
  const float* gain = floats(step.inputs[1]);
  const float* shift = floats(step.input(2));
  const int64_t size = step.inputs[1].width();
  for (int64_t start = 0; start < step.outputs[0].elements(); start += size) {
    const float* x = floats(step.inputs[0]) + start;
    double mean = 0, square = 0;
    for (int64_t i = 0; options.centred && i < size; ++i) mean += x[i] / static_cast<double>(size);
    for (int64_t i = 0; i < size; ++i) square += (x[i] - mean) * (x[i] - mean) / static_cast<double>(size);
    for (int64_t i = 0; i < size; ++i) {
      const double scaled = (x[i] - mean) / std::sqrt(square + options.epsilon) * gain[i];
      floats(step.outputs[0])[start + i] = static_cast<float>(scaled + (shift != nullptr ? shift[i] : 0));
    }
  }
}

}  // namespace ingot::reference
