#include "ir/ops/pooling.h"

#include <cmath>

#include "backends/cpu/loops.h"

namespace ingot::cpu {

Task make_pool_rows(const TaskContext& context) {
  using enum op::Pooling;
  const Step& step = context.step;
  const auto options = step.options<op::PoolRows>();
  const int64_t rows = step.inputs[0].rows(), texts = step.outputs[0].rows(), width = step.outputs[0].width();
  const float* x = floats(step.inputs[0]);
  const auto* ranges = host_data<op::RowRange>(step.inputs[1].region);
  float* result = floats(step.outputs[0]);
  return for_rows(context, texts, rows / texts * width,
                  [=, &kernels = context.kernels](int64_t text, int /*thread*/) {
                    const op::RowRange range = options.taken(ranges[text], rows);
                    float* out = result + text * width;
                    std::fill_n(out, width, 0.0F);
                    double total = 0;
                    for (int32_t row = range.first; row < range.end; ++row) {
                      const float weight =
                          options.pooling == kWeightedMean ? static_cast<float>(row - range.start + 1) : 1;
                      if (options.pooling == kMaximum && row > range.first) {
                        kernels.binary(op::Arithmetic::kMaximum, x + row * width, 1, out, 1, width, out);
                      } else {
                        kernels.add_scaled(x + row * width, width, weight, out);
                        total += weight;
                      }
                    }
                    if (options.pooling == kRootMean) total = std::sqrt(total);
                    if (total > 1) kernels.unary(out, width, {.scale = static_cast<float>(1 / total)}, out);
                  });
}

}  // namespace ingot::cpu
