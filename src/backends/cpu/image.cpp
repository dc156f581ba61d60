#include "backends/cpu/image.h"

#include <cmath>

#include "backends/cpu/loops.h"

namespace ingot::cpu {

Task make_patches(const TaskContext& context) {
  const Tensor& y = context.step.outputs[0];
  const Windows windows(context.step.inputs[0], context.step.options<op::Patches>().window, y.shape);
  return for_rows(context, y.rows(), y.width(),
                  [windows, to = floats(y), width = y.width()](int64_t row, int /*thread*/) {
                    windows.copy_patch(row, to + row * width);
                  });
}

Task make_pool(const TaskContext& context) {
  const auto options = context.step.options<op::Pool>();
  const Tensor& y = context.step.outputs[0];
  const Windows windows(context.step.inputs[0], options.window, y.shape);
  const op::Arithmetic arithmetic = options.maximum ? op::Arithmetic::kMaximum : op::Arithmetic::kAdd;
  return for_rows(context, y.rows(), y.width() * options.window.taps(),
                  [=, &kernels = context.kernels, taps = floats(context.step.input(1)), to = floats(y),
                   channels = y.width()](int64_t row, int /*thread*/) {
                    float* result = to + row * channels;
                    std::fill_n(result, channels, options.maximum ? -INFINITY : 0);
                    windows.for_taps(row, [&](int64_t tap, const float* pixel, int64_t count) {
                      for (int64_t at = 0; pixel != nullptr && at < count * channels; at += channels) {
                        if (taps != nullptr) {
                          kernels.add_product(taps + tap * channels + at, pixel + at, channels, result);
                        } else {
                          kernels.binary(arithmetic, result, 1, pixel + at, 1, channels, result);
                        }
                      }
                    });
                  });
}

}  // namespace ingot::cpu
