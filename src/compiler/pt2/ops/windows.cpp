#include "compiler/pt2/ops/windows.h"

#include "ir/ops/image.h"

namespace ingot::pt2 {
namespace {

Slide unchanged(const Formula& length) { return {.count = length}; }

// `node` lacks its first input and its window.
Array slide_over(const Array& x, const Slides& slides, const Node& node) {
  const Formula& channels = x.size(-1);
  if (slides.size() == 1) {
    return squeeze(slide_over(unsqueeze(x, 1), {unchanged(1), slides[0]}, node), 1);
  }
  if (slides.size() == 3) {
    // Over each plane, and then across the planes.
    const Formula &batch = x.size(0), &depth = x.size(1);
    const Formula area = slides[1].count * slides[2].count;
    const Array planes =
        slide_over(reshape(x, {batch * depth, x.size(2), x.size(3), channels}), {slides[1], slides[2]}, node);
    const Array all = slide_over(reshape(planes, {batch, depth, area, planes.size(-1)}),
                                 {slides[0], unchanged(area)}, node);
    return reshape(all, {batch, slides[0].count, slides[1].count, slides[2].count, all.size(-1)});
  }
  if (slides.size() != 2) refuse("expected from one to three axes of pixels");
  const auto both = [&](auto member) { return Sizes{slides[0].*member, slides[1].*member}; };
  const Formula width = node.op == op::Patches::kName ? channels * slides[0].size * slides[1].size : channels;
  Node complete = node;
  complete.inputs.insert(complete.inputs.begin(), dense(x));
  const ValueId id = x.graph->emit(std::move(complete), {x.size(0), slides[0].count, slides[1].count, width},
                                   {{"size", both(&Slide::size)},
                                    {"stride", both(&Slide::stride)},
                                    {"dilation", both(&Slide::dilation)},
                                    {"before", both(&Slide::before)},
                                    {"after", both(&Slide::after)}});
  return whole(*x.graph, id, x.type);
}

}  // namespace

Slides slides_of(const OpCall& call, const Sizes& sizes, const Sizes& default_strides) {
  const int64_t count = std::ssize(sizes);
  const Sizes result = call.shape();
  if (std::ssize(result) < count) refuse("expected a result of at least {} dimensions", count);
  const bool is_named = !call.text("padding").empty();
  const Shape strides = call.per_axis("stride", count, evaluate(default_strides, {}));
  const Shape dilations = call.per_axis("dilation", count, {1});
  const Shape paddings = is_named ? Shape(count) : call.per_axis("padding", count, {0});
  Slides slides;
  for (int64_t axis = 0; axis < count; ++axis) {
    Slide& slide = slides.emplace_back(Slide{sizes[axis], strides[axis], dilations[axis], paddings[axis],
                                             paddings[axis], result[result.size() - count + axis]});
    if (call.text("padding") != "same") continue;
    const Formula total = (slide.size - 1) * slide.dilation;
    slide.before = floor_divide(total, 2);
    slide.after = total - slide.before;
  }
  return slides;
}

Array channels_last(const Array& x, int64_t pixel_axes) {
  const Array batched = x.rank() == pixel_axes + 1 ? unsqueeze(x, 0) : x;
  if (batched.rank() != pixel_axes + 2)
    refuse("expected {} axes of pixels, found {}", pixel_axes, to_string(x.shape));
  return move_axis(batched, 1, -1);
}

Array patches(const Array& x, const Slides& slides) {
  const auto changes_nothing = [](const Slide& slide) {
    return slide.size == 1 && slide.stride == 1 && slide.before == 0 && slide.after == 0;
  };
  return std::ranges::all_of(slides, changes_nothing) ? x : slide_over(x, slides, node_of(op::Patches{}));
}

Array pool(const Array& x, const Slides& slides, bool maximum, const std::optional<Array>& taps) {
  Node node = node_of(op::Pool{.maximum = maximum});
  if (taps) node.inputs = {dense(slides.size() == 1 ? unsqueeze(*taps, 0) : *taps)};
  return slide_over(x, slides, node);
}

}  // namespace ingot::pt2
