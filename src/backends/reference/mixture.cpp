#include "backends/reference/kernels.h"
#include "runtime/routing.h"

namespace ingot::reference {
namespace {

// One expert's rows of the matrix, times x.
std::vector<double> multiply(const Tensor& matrix, const float* bias, int64_t rows, int expert,
                             const std::vector<double>& x) {
  std::vector<float> weights(x.size());
  std::vector<double> sums(rows);
  for (int64_t row = 0; row < rows; ++row) {
    read_row(matrix, expert * rows + row, weights);
    if (bias != nullptr) sums[row] = bias[expert * rows + row];
    for (size_t i = 0; i < x.size(); ++i) sums[row] += x[i] * weights[i];
  }
  return sums;
}

}  // namespace

void route(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Route>();
  const Tensor& logits = step.inputs[0];
  for (int64_t token = 0; token < logits.rows(); ++token) {
    route_token(options, std::span(floats(logits) + token * logits.width(), logits.width()),
                floats(step.input(1)), integers(step.outputs[0]) + token * options.active(),
                floats(step.outputs[1]) + token * options.active());
  }
}

void mixture(const Step& step, const Plan& /*plan*/) {
  using enum op::Mixture::Input;
  const auto options = step.options<op::Mixture>();
  const int64_t width = step.inputs[kX].width(), hidden = step.inputs[kDown].width();
  const auto row_of = [](const Tensor& tensor, int64_t row) {
    return std::span(floats(tensor) + row * tensor.width(), tensor.width());
  };
  const int64_t active = step.inputs[kExperts].width();
  for (int64_t token = 0; token < step.inputs[kX].rows(); ++token) {
    const std::span x = row_of(step.inputs[kX], token);
    std::vector<double> y(width);
    if (step.input(kResidual)) std::ranges::copy(row_of(step.inputs[kResidual], token), y.begin());
    for (int64_t visit = token * active; visit < (token + 1) * active; ++visit) {
      const int32_t expert = integers(step.inputs[kExperts])[visit];
      const float weight = floats(step.inputs[kWeights])[visit];
      if (expert < 0 || expert >= step.inputs[kDown].rows() / width) continue;
      const std::vector<double> pairs =
          multiply(step.inputs[kUp], floats(step.input(kUpBias)), 2 * hidden, expert, {x.begin(), x.end()});
      std::vector<double> gated(hidden);
      for (int64_t i = 0; i < hidden; ++i) {
        gated[i] = gate(options.activation, pairs[2 * i], pairs[2 * i + 1]);
      }
      const std::vector<double> answer =
          multiply(step.inputs[kDown], floats(step.input(kDownBias)), width, expert, gated);
      for (int64_t i = 0; i < width; ++i) y[i] += weight * answer[i];
    }
    std::ranges::transform(y, row_of(step.outputs[0], token).begin(),
                           [](double value) { return static_cast<float>(value); });
  }
}

}  // namespace ingot::reference
