#include "ir/ops/layout.h"

#include <cmath>

#include "backends/reference/kernels.h"

namespace ingot::reference {
namespace {

// Where the index for `place` points along the middle axis of x, if anywhere.
std::optional<int64_t> index_for(const Step& step, const Shape& place) {
  const int64_t size = step.inputs[0].shape[1];
  const auto index = static_cast<int64_t>(element(step.inputs[1], place));
  if (index < -size || index >= size) return std::nullopt;
  return index < 0 ? index + size : index;
}

}  // namespace

void transpose(const Step& step, const Plan& /*plan*/) {
  const Shape order = step.options<op::Transpose>().order;
  fill_places(step.outputs[0], [&](const Shape& place) {
    Shape from(place.size());
    for (size_t axis = 0; axis < place.size(); ++axis) from[order[axis]] = place[axis];
    return element(step.inputs[0], from);
  });
}

void narrow(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Narrow>();
  fill_places(step.outputs[0], [&](Shape place) {
    place[options.axis] = options.start + place[options.axis] * options.step;
    return element(step.inputs[0], place);
  });
}

void overwrite(const Step& step, const Plan& plan) {
  const auto options = step.options<op::Overwrite>();
  expand(step, plan);
  for_places(step.inputs[1].shape, [&](const Shape& from) {
    Shape to = from;
    to[options.axis] = options.start + from[options.axis] * options.step;
    set_element(step.outputs[0], to, element(step.inputs[1], from));
  });
}

void expand(const Step& step, const Plan& /*plan*/) {
  fill_places(step.outputs[0], [&](const Shape& place) { return element(step.inputs[0], place); });
}

void concat(const Step& step, const Plan& /*plan*/) {
  const int64_t axis = step.options<op::Concat>().axis;
  fill_places(step.outputs[0], [&](Shape place) {
    auto input = step.inputs.begin();
    for (; place[axis] >= input->shape[axis]; ++input) place[axis] -= input->shape[axis];
    return element(*input, place);
  });
}

void iota(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Iota>();
  fill_places(step.outputs[0], [&](const Shape& place) {
    return static_cast<double>(options.start + place[0] * options.step);
  });
}

void gather(const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  fill_places(step.outputs[0], [&](const Shape& place) -> double {
    if (const auto index = index_for(step, place)) return element(x, {place[0], *index, place[2]});
    return x.dtype == DType::kF32 ? NAN : op::Gather::kMissingBits;
  });
}

void scatter(const Step& step, const Plan& plan) {
  const auto options = step.options<op::Scatter>();
  const Tensor& result = step.outputs[0];
  expand(step, plan);
  for_places(step.inputs[2].shape, [&](const Shape& place) {
    const auto index = index_for(step, place);
    if (!index) return;
    const Shape to = {place[0], *index, place[2]};
    const double update = element(step.inputs[2], place);
    set_element(
        result, to,
        options.accumulate ? combine(options.arithmetic, result.dtype, element(result, to), update) : update);
  });
}

}  // namespace ingot::reference
