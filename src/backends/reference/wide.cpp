#include "ir/ops/wide.h"

#include "backends/reference/kernels.h"

namespace ingot::reference {
namespace {

// From the words in tensors[first] and the next.
int64_t read(const std::vector<Tensor>& tensors, size_t first, const Shape& place) {
  const int64_t offset = offset_of(tensors[first], place);
  return op::from_words(integers(tensors[first])[offset], integers(tensors[first + 1])[offset]);
}

void write(const Step& step, const Shape& place, int64_t value) {
  set_element(step.outputs[0], place, op::low_word(value));
  set_element(step.outputs[1], place, op::high_word(value));
}

}  // namespace

void wide_binary(const Step& step, const Plan& /*plan*/) {
  const op::Arithmetic arithmetic = step.options<op::WideBinary>().arithmetic;
  for_places(step.outputs[0].shape, [&](const Shape& place) {
    write(step, place,
          op::combine_wide(arithmetic, read(step.inputs, 0, place), read(step.inputs, 2, place)));
  });
}

void wide_cumulate(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::WideCumulate>();
  for_places(step.outputs[0].shape, [&](const Shape& place) {
    const int64_t value = read(step.inputs, 0, place);
    Shape before = place;
    const bool is_first = --before[options.axis] < 0;
    write(step, place,
          is_first ? value : op::combine_wide(options.arithmetic, read(step.outputs, 0, before), value));
  });
}

}  // namespace ingot::reference
