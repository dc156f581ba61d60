#include "ir/ops/norm.h"

#include "backends/cpu/loops.h"

namespace ingot::cpu {

Task make_norm(const TaskContext& context) {
  const Step& step = context.step;
  const auto options = step.options<op::Norm>();
  const Normalization how{floats(step.inputs[1]), floats(step.input(2)), options.epsilon, options.centred};
  const int64_t width = step.outputs[0].width(), size = step.inputs[1].width();
  return map_rows(context,
                  [=, kernel = context.kernels.normalize](int64_t /*row*/, const float* x, float* y) {
                    for (int64_t at = 0; at < width; at += size) kernel(x + at, size, how, y + at);
                  });
}

}  // namespace ingot::cpu
