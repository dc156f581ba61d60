#include <cmath>

#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/ops/rows.h"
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

// Where the taps of each window along one axis lie, as [windows, taps], and which of them count.
struct Taps {
  Array places;
  Array counts;
};

// [..., windows, ..., taps]
Array in_windows(const Array& x, int64_t axis, const Taps& taps, double filler) {
  const Array inside = clamp(taps.places, 0, whole_number(*x.graph, x.size(axis) - 1));
  return move_axis(where(taps.counts, take(move_axis(x, axis, -1), -1, inside), filler), -2, axis - 1);
}

// The maxima, and their places within a plane. From the last axis to the first, so that the first of equals
// wins.
std::vector<Array> maxima_and_places(Array x, const std::vector<Taps>& axes) {
  const Sizes plane(x.shape.end() - std::ssize(axes), x.shape.end());
  Array origins = expand(reshape(places(*x.graph, product(plane)), plane), x.shape);
  for (int64_t axis = -1; axis >= -std::ssize(axes); --axis) {
    const Taps& taps = axes[axes.size() + axis];
    const Array values = in_windows(x, axis, taps, x.is_real() ? -kInfinite : x.bounds().least);
    const Array top = largest(values, {-1}), sources = in_windows(origins, axis, taps, -1);
    // Padding never wins, and of several NaNs PyTorch takes the last.
    const Array merit = where(is_nan(values), places_along(values, -1) + 1,
                              as_int32(both(equal(values, top), at_most(0, sources))));
    origins = squeeze(take_along(sources, -1, place_of_largest(merit, -1)), -1);
    x = squeeze(top, -1);
  }
  return {x, origins};
}

Results max_pool(const OpCall& call) {
  Graph& graph = call.graph();
  const Array x = call.self();
  const Slides slides = pool_slides(call);
  const auto values = [&] {
    const Array image = channels_last(x, pixel_axes(call));
    return channels_first(pool(image, reaching_the_end(call, slides, image), true));
  };
  if (x.is_real() && !call.name().ends_with("indices")) return values();
  std::vector<Taps> axes;
  for (const Slide& slide : slides) {
    const Array taps = unsqueeze(places(graph, slide.count, 0 - slide.before, slide.stride), 1) +
                       places(graph, slide.size, 0, slide.dilation);
    const Formula& length = x.size(std::ssize(axes) - std::ssize(slides));
    axes.push_back({taps, both(at_most(0, taps), less(taps, whole_number(graph, length)))});
  }
  std::vector<Array> results = maxima_and_places(x, axes);
  if (x.is_real()) results[0] = values();
  return results;
}

// Puts each value where its place within a plane says.
Array unpooled(const OpCall& call, const Array& values, const op::Scatter& how) {
  const int64_t first = values.rank() - pixel_axes(call);
  const auto planes = [&](const Array& x) { return joined_axes(x, first, x.rank()); };
  const Array zeros = planes(filled(call.graph(), call.shape(), 0, call.type()));
  check_indices(call.tensor("indices"), 0, zeros.size(-1));
  return put_along(zeros, -1, planes(call.tensor("indices")), planes(values), how);
}

Results average_pool(const OpCall& call) {
  Graph& graph = call.graph();
  const Array x = channels_last(as_real(call.self()), pixel_axes(call));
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

// Window i reaches from floor(i * length / windows) to ceil((i + 1) * length / windows).
Taps adaptive_windows(Graph& graph, const Formula& windows, const Formula& length) {
  const auto divided = [&](const Formula& start) {
    const Array multiples = iota(graph, windows, start, length);
    return unsqueeze(as_int32(binary(Arithmetic::kDivide, multiples, whole_number(graph, windows))), 1);
  };
  const Array taps =
      divided(0) + places(graph, length.divided_by(windows).value_or(floor_divide(length, windows) + 2));
  return {taps, less(taps, divided(length + windows - 1))};
}

Results adaptive_pool(const OpCall& call) {
  Array x = call.self();
  Shape to_one;
  std::vector<Taps> axes;
  bool is_global = true;
  for (int64_t axis = -pixel_axes(call); axis < 0; ++axis) {
    axes.push_back(adaptive_windows(call.graph(), call.result_size(axis), x.size(axis)));
    if (call.result_size(axis) == 1) to_one.push_back(axis);
    is_global = is_global && call.result_size(axis) == 1;
  }
  if (call.name().find("max") != std::string_view::npos) {
    std::vector<Array> results = maxima_and_places(x, axes);
    if (is_global) results[0] = largest(x, to_one);
    return results;
  }
  for (int64_t axis = -pixel_axes(call); axis < 0; ++axis) {
    if (call.result_size(axis) == 1 || call.result_size(axis) == x.size(axis)) continue;
    const Taps& taps = axes[axes.size() + axis];
    x = squeeze(sum(in_windows(x, axis, taps, 0), {-1}), -1) /
        along_axis(sum(taps.counts, {1}), axis, x.rank());
  }
  return mean(x, to_one);
}

constexpr Lowering kPoolOps[] = {
    {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
     "max_pool3d_with_indices",
     max_pool},
    {"max_unpool2d max_unpool3d", of<[](C call) { return unpooled(call, call.self(), {}); }>},
    {"max_pool2d_with_indices_backward",
     of<[](C call) { return unpooled(call, call.self(), {.accumulate = true}); }>},
    {"avg_pool1d avg_pool2d avg_pool3d", average_pool},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d "
     "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d",
     adaptive_pool},
};

}  // namespace

Lowerings pooling_ops() { return kPoolOps; }

}  // namespace ingot::pt2
