#include "ir/ops/image.h"

#include <cmath>

#include "backends/reference/kernels.h"

namespace ingot::reference {
namespace {

// Nothing for padding.
std::optional<double> tapped(const Tensor& x, const op::Window& window, const Shape& place, int64_t tap,
                             int64_t channel) {
  const int64_t down = window.place(0, place[1], tap / window.size[1]);
  const int64_t across = window.place(1, place[2], tap % window.size[1]);
  if (down < 0 || down >= x.shape[1] || across < 0 || across >= x.shape[2]) return std::nullopt;
  return floats(x)[((place[0] * x.shape[1] + down) * x.shape[2] + across) * x.width() + channel];
}

}  // namespace

void patches(const Step& step, const Plan& /*plan*/) {
  const op::Window window = step.options<op::Patches>().window;
  const Tensor& x = step.inputs[0];
  fill_places(step.outputs[0], [&](const Shape& place) {
    return tapped(x, window, place, place[3] / x.width(), place[3] % x.width()).value_or(0);
  });
}

void pool(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Pool>();
  const Tensor& x = step.inputs[0];
  const float* taps = floats(step.input(1));
  fill_places(step.outputs[0], [&](const Shape& place) {
    double sum = 0, largest = -INFINITY;
    for (int64_t tap = 0; tap < options.window.taps(); ++tap) {
      const std::optional<double> value = tapped(x, options.window, place, tap, place[3]);
      if (!value) continue;
      sum += *value * (taps != nullptr ? taps[tap * x.width() + place[3]] : 1);
      if (*value > largest || std::isnan(*value)) largest = *value;
    }
    return options.maximum ? largest : sum;
  });
}

}  // namespace ingot::reference
