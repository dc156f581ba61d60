#include "ir/ops/shape.h"

#include "backends/reference/kernels.h"

namespace ingot::reference {

void slice(const Step& step, const Plan& /*plan*/) {
  const int64_t start = step.options<op::Slice>().start;
  fill_rows(step, [&](int64_t row, int64_t column) { return at(step.inputs[0], row, start + column); });
}

void unfold(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Unfold>();
  const Tensor& x = step.inputs[0];
  fill_rows(step, [&](int64_t row, int64_t column) {
    const int64_t time = row * options.stride - options.before + column / x.width();
    return time >= 0 && time < x.rows() ? at(x, time, column % x.width()) : 0;
  });
}

void take_rows(const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  fill_rows(step, [&](int64_t row, int64_t column) {
    const int32_t source = integers(step.inputs[1])[row];
    return source >= 0 && source < x.rows() ? at(x, source, column) : 0;
  });
}

}  // namespace ingot::reference
