// F.grid_sample and F.affine_grid, in two or three dimensions.
#include "compiler/pt2/arrays/integers.h"
#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

// As PyTorch numbers them.
enum class Blending : uint8_t { kLinear, kNearest, kCubic };
enum class Outside : uint8_t { kZeros, kBorder, kReflection };

// One of the pixels that a point is blended from.
struct GridTap {
  Array place;
  Array weight;
  Array is_inside;
};

class GridAxis {
 public:
  GridAxis(const OpCall& call, const Formula& length)
      : blending_(static_cast<Blending>(call.integer("interpolation_mode"))),
        outside_(static_cast<Outside>(call.integer("padding_mode"))),
        aligns_(call.flag("align_corners")),
        length_(real_number(call.graph(), length)) {}

  // The coordinate runs from -1 to 1.
  std::vector<GridTap> taps(const Array& coordinate) const {
    Array point = aligns_ ? (coordinate + 1) * ((length_ - 1) / 2) : (coordinate + 1) * (length_ / 2) - 0.5;
    if (blending_ != Blending::kCubic) point = brought_inside(point);
    if (blending_ == Blending::kNearest) return {tap(round(point), real_number(*point.graph, 1))};
    const Array left = floor(point), past = point - left;
    if (blending_ == Blending::kLinear) return {tap(left, 1 - past), tap(left + 1, past)};
    return {tap(brought_inside(left - 1), cubic_weight(past + 1, false)),
            tap(brought_inside(left), cubic_weight(past, true)),
            tap(brought_inside(left + 1), cubic_weight(1 - past, true)),
            tap(brought_inside(left + 2), cubic_weight(2 - past, false))};
  }

 private:
  GridTap tap(const Array& place, const Array& weight) const {
    return {saturated(place), weight, both(at_most(0, place), less(place, length_))};
  }

  Array brought_inside(Array point) const {
    if (outside_ == Outside::kZeros) return point;
    if (outside_ == Outside::kReflection) {
      const double edge = aligns_ ? 0 : -0.5;
      const Array span = maximum(aligns_ ? length_ - 1 : length_, 1);
      const Array rest = binary(Arithmetic::kRemainder, absolute(point - edge), span * 2);
      point = minimum(rest, span * 2 - rest) + edge;
    }
    return clamp(point, 0, length_ - 1);
  }

  Blending blending_;
  Outside outside_;
  bool aligns_;
  Array length_;
};

Results grid_sample(const OpCall& call) {
  Graph& graph = call.graph();
  const Array image = call.self(), points = joined_axes(call.other(), 1, call.other().rank() - 1);
  const int64_t axes = image.rank() - 2;
  if (axes < 2 || axes > 3) refuse("expected an image or a volume");
  std::vector<GridTap> taps;
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Formula& length = image.size(axis + 2);
    std::vector<GridTap> along = GridAxis(call, length).taps(narrow(points, {2, axes - 1 - axis, 1})),
                         crossed;
    for (const GridTap& outer : taps) {
      for (const GridTap& inner : along)
        crossed.push_back({outer.place * whole_number(graph, length) + inner.place,
                           outer.weight * inner.weight, both(outer.is_inside, inner.is_inside)});
    }
    taps = axis == 0 ? along : crossed;
  }
  // Whatever lies outside reads one more pixel, of zeros.
  const Array pixels = pad(joined_axes(move_axis(image, 1, -1), 1, axes + 1), 1, 0, 1);
  Array result = real_number(graph, 0);
  for (const GridTap& tap : taps) {
    const Array place = where(tap.is_inside, tap.place, whole_number(graph, pixels.size(1) - 1));
    result =
        result + take_along(pixels, 1, expand(place, with_size(place.shape, 2, image.size(1)))) * tap.weight;
  }
  return move_axis(result, 2, 1);
}

Results affine_grid(const OpCall& call) {
  Graph& graph = call.graph();
  const Sizes shape = call.shape(), plane(shape.begin() + 1, shape.end() - 1);
  std::vector<Array> columns = {filled(graph, {product(plane), 1}, 1, ElementType::kF32)};
  for (int64_t axis = 0; axis < std::ssize(plane); ++axis) {
    const Formula& count = plane[axis];
    const Array reach =
        real_number(graph, call.flag("align_corners") ? Formula::apply(">", {count, 1})
                                                      : Formula::apply("/", {count - 1, count}));
    const Array line = along_axis(evenly_spaced(reach * -1, reach, count), axis, std::ssize(plane));
    columns.insert(columns.begin(), reshape(expand(line, plane), {product(plane), 1}));
  }
  return multiply_matrices(concat(columns, 1), swap_last_axes(call.self()));
}

constexpr Lowering kGridOps[] = {
    {"grid_sampler grid_sampler_2d grid_sampler_3d", grid_sample},
    {"affine_grid_generator", affine_grid},
};

}  // namespace

Lowerings grid_ops() { return kGridOps; }

}  // namespace ingot::pt2
