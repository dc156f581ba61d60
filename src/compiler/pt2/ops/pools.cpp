#include <cmath>

#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/ops/lowerings.h"
#include "compiler/pt2/ops/windows.h"

namespace ingot::pt2 {
namespace {

// From the "2" of "max_pool2d".
int64_t pixel_axes(const OpCall& call) { return call.name()[call.name().find_first_of("123")] - '0'; }

Slides pool_slides(const OpCall& call) {
  const Shape sizes = call.per_axis("kernel_size", pixel_axes(call), {});
  return slides_of(call, {sizes.begin(), sizes.end()}, {sizes.begin(), sizes.end()});
}

// In ceil_mode the last window may reach beyond the padding.
Slides reaching_the_end(const OpCall& call, Slides slides, const Array& x) {
  for (int64_t axis = 0; axis < std::ssize(slides) && call.flag("ceil_mode"); ++axis) {
    Slide& slide = slides[axis];
    const Formula end = (slide.count - 1) * slide.stride + (slide.size - 1) * slide.dilation + 1;
    slide.after = larger(end - slide.before - x.size(axis + 1), 0);
  }
  return slides;
}

Results max_pool(const OpCall& call) {
  const Array x = channels_last(call.self(), pixel_axes(call));
  return channels_first(pool(x, reaching_the_end(call, pool_slides(call), x), true));
}

Results average_pool(const OpCall& call) {
  Graph& graph = call.graph();
  const Array x = channels_last(call.self(), pixel_axes(call));
  const Slides slides = pool_slides(call);
  const Array sums = pool(x, reaching_the_end(call, slides, x), false);
  if (call.has("divisor_override")) return channels_first(sums / call.number("divisor_override"));
  Array counts = scalar(graph, 1, ElementType::kI64);
  for (int64_t axis = 0; axis < std::ssize(slides); ++axis) {
    const Slide& slide = slides[axis];
    const Formula margin = call.flag("count_include_pad", true) ? slide.before : 0;
    const auto number = [&](const Formula& value) { return scalar(graph, value, ElementType::kI64); };
    const Array starts = iota(graph, slide.count, 0 - slide.before, slide.stride);
    const Array ends = minimum(starts + number(slide.size), number(x.size(axis + 1) + margin));
    const bool are_whole = margin == slide.before && !call.flag("ceil_mode");
    counts =
        unsqueeze(counts, -1) * (are_whole ? number(slide.size) : ends - maximum(starts, number(0 - margin)));
  }
  return channels_first(sums / unsqueeze(counts, -1));
}

// [windows, length]: whether window i, from floor(i * length / windows) to ceil((i + 1) * length / windows),
// holds each place.
Array adaptive_windows(Graph& graph, const Formula& windows, const Formula& length) {
  const Array starts = unsqueeze(iota(graph, windows, 0, length), 1),
              places = iota(graph, length, 0, windows);
  const auto number = [&](const Formula& value) { return scalar(graph, value, ElementType::kI64); };
  return binary(Arithmetic::kAnd, less(starts, places + number(windows)),
                less(places, starts + number(length)));
}

Results adaptive_pool(const OpCall& call) {
  const bool is_maximum = call.name().find("max") != std::string_view::npos;
  const Reduction reduction = is_maximum ? Reduction::kMaximum : Reduction::kMean;
  Array x = call.self();
  Shape to_one;
  for (int64_t axis = -pixel_axes(call); axis < 0; ++axis) {
    const Formula length = x.size(axis), windows = call.shape().at(x.rank() + axis);
    if (windows == 1) to_one.push_back(axis);
    if (windows == 1 || windows == length) continue;
    const Array holds = adaptive_windows(call.graph(), windows, length);
    const Array rows = unsqueeze(move_axis(x, axis, -1), -2);
    const Array pooled = is_maximum ? reduce(reduction, where(holds, rows, -INFINITY), {-1})
                                    : reduce(Reduction::kSum, where(holds, rows, 0), {-1}) /
                                          reduce(Reduction::kSum, holds, {-1});
    x = move_axis(squeeze(pooled, -1), -1, axis);
  }
  return reduce(reduction, x, to_one);
}

constexpr Lowering kPoolOps[] = {
    {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
     "max_pool3d_with_indices",
     max_pool},
    {"avg_pool1d avg_pool2d avg_pool3d", average_pool},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d "
     "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d",
     adaptive_pool},
};

}  // namespace

Lowerings pooling_ops() { return kPoolOps; }

}  // namespace ingot::pt2
