#include "ir/ops/conformer.h"

#include <cmath>

#include "backends/reference/kernels.h"

namespace ingot::reference {

void depthwise(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Depthwise>();
  const Tensor& x = step.inputs[0];
  const Tensor& y = step.outputs[0];
  const int64_t channels = y.width();
  for (int64_t index = 0; index < y.elements(); ++index) {
    const int64_t channel = index % channels;
    double sum = floats(step.inputs[2])[channel];
    for (int tap = 0; tap < options.size_time * options.size_across; ++tap) {
      const int64_t time =
          index / channels / y.shape[1] * options.stride + tap / options.size_across - options.size_time / 2;
      const int64_t across = index / channels % y.shape[1] * options.stride + tap % options.size_across -
                             options.size_across / 2;
      if (time < 0 || time >= x.shape[0] || across < 0 || across >= x.shape[1]) continue;
      sum += double{floats(step.inputs[1])[tap * channels + channel]} *
             floats(x)[(time * x.shape[1] + across) * x.width() + channel % x.width()];
    }
    floats(y)[index] = static_cast<float>(sum);
  }
}

void relative_attention(const Step& step, const Plan& /*plan*/) {
  using enum op::RelativeAttention::Input;
  const auto options = step.options<op::RelativeAttention>();
  const Tensor& y = step.outputs[0];
  const auto at = [&](size_t input, int64_t row, int64_t column) -> double {
    return floats(step.inputs[input])[row * y.width() + column];
  };
  const int64_t offsets = step.inputs[kR].rows();
  std::vector<double> scores(y.rows());
  for (int64_t start = 0; start < y.elements(); start += options.head_size) {
    const int64_t i = start / y.width(), first = start % y.width(), end = first + options.head_size;
    for (int64_t j = 0; j < y.rows(); ++j) {
      const int64_t offset = std::clamp<int64_t>(offsets / 2 + i - j, 0, offsets - 1);
      scores[j] = 0;
      for (int64_t c = first; c < end; ++c) {
        scores[j] += (at(kQ, i, c) + at(kContentBias, 0, c)) * at(kK, j, c) +
                     (at(kQ, i, c) + at(kPositionBias, 0, c)) * at(kR, offset, c);
      }
      scores[j] *= options.scale;
    }
    const double largest = std::ranges::max(scores);
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - largest);
    for (int64_t c = first; c < end; ++c) {
      double sum = 0;
      for (int64_t j = 0; j < y.rows(); ++j) sum += scores[j] / total * at(kV, j, c);
      floats(y)[i * y.width() + c] = static_cast<float>(sum);
    }
  }
}

}  // namespace ingot::reference
