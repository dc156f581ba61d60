#include "ir/ops/wide.h"

#include "backends/cpu/loops.h"

namespace ingot::cpu {
namespace {

// The 64-bit integers whose words are tensors[first] and the next.
class Words {
 public:
  Words(const std::vector<Tensor>& tensors, size_t first)
      : low_(integers(tensors[first])), high_(integers(tensors[first + 1])) {}

  int64_t operator[](int64_t index) const { return op::from_words(low_[index], high_[index]); }
  void set(int64_t index, int64_t value) const {
    low_[index] = op::low_word(value);
    high_[index] = op::high_word(value);
  }

 private:
  int32_t *low_, *high_;
};

}  // namespace

Task make_wide_binary(const TaskContext& context) {
  const Step& step = context.step;
  const op::Arithmetic arithmetic = step.options<op::WideBinary>().arithmetic;
  const Words a(step.inputs, 0), b(step.inputs, 2), result(step.outputs, 0);
  return for_rows(context, step.outputs[0].elements(), 1, [=](int64_t i, int /*thread*/) {
    result.set(i, op::combine_wide(arithmetic, a[i], b[i]));
  });
}

Task make_wide_cumulate(const TaskContext& context) {
  const Step& step = context.step;
  const auto options = step.options<op::WideCumulate>();
  const Around around(step.inputs[0].shape, options.axis);
  const Words x(step.inputs, 0), result(step.outputs, 0);
  return for_rows(context, around.outer, around.length * around.inner, [=](int64_t outer, int /*thread*/) {
    for (int64_t i = 0; i < around.length * around.inner; ++i) {
      const int64_t at = outer * around.length * around.inner + i;
      result.set(at, i < around.inner
                         ? x[at]
                         : op::combine_wide(options.arithmetic, result[at - around.inner], x[at]));
    }
  });
}

}  // namespace ingot::cpu
