#include "ir/ops/shape.h"

#include "backends/cpu/loops.h"

namespace ingot::cpu {

Task make_slice(const TaskContext& context) {
  return map_rows(context,
                  [options = context.step.options<op::Slice>()](int64_t /*row*/, const float* x, float* y) {
                    std::copy_n(x + options.start, options.width, y);
                  });
}

Task make_unfold(const TaskContext& context) {
  const auto options = context.step.options<op::Unfold>();
  const Tensor& x = context.step.inputs[0];
  const Tensor& y = context.step.outputs[0];
  return for_rows(context, y.rows(), y.width(),
                  [options, from = floats(x), to = floats(y), times = x.rows(), width = x.width()](
                      int64_t row, int /*thread*/) {
                    for (int64_t tap = 0; tap < options.size; ++tap) {
                      const int64_t time = row * options.stride - options.before + tap;
                      float* out = to + (row * options.size + tap) * width;
                      if (time >= 0 && time < times) {
                        std::copy_n(from + time * width, width, out);
                      } else {
                        std::fill_n(out, width, 0.0F);
                      }
                    }
                  });
}

Task make_take_rows(const TaskContext& context) {
  const Tensor& x = context.step.inputs[0];
  return look_up(context, context.step.inputs[1], x.rows(),
                 [from = floats(x)](int64_t index, std::span<float> out, int /*thread*/) {
                   std::copy_n(from + index * out.size(), out.size(), out.begin());
                 });
}

}  // namespace ingot::cpu
