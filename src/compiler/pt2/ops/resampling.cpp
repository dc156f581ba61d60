// F.interpolate, one axis after another.
#include "compiler/pt2/arithmetic.h"
#include "compiler/pt2/lowerings.h"
#include "compiler/pt2/slicing.h"

namespace ingot::pt2 {
namespace {

// The factor that the model gave for an axis, which counts in place of the ratio of the sizes.
std::optional<Formula> given_factor(const OpCall& call, int64_t axis, int64_t rank) {
  if (const Sizes factors = call.sizes("scale_factors"); !factors.empty()) return factors.at(axis - 2);
  constexpr std::array kNames = {"scales_w", "scales_h", "scales_d"};
  const char* name = rank == 3 ? "scales" : kNames.at(rank - 1 - axis);
  return call.has(name) ? std::optional(call.size(name)) : std::nullopt;
}

// Keys' cubic, at a distance of up to 1 or from 1 to 2.
Array cubic_weight(const Array& distance, bool is_near) {
  constexpr double kSharpness = -0.75;
  if (is_near) return (distance * (kSharpness + 2) - (kSharpness + 3)) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * kSharpness;
}

Array resample(const OpCall& call, const Array& x, int64_t axis, const Formula& count) {
  Graph& graph = call.graph();
  const auto is_mode = [&](std::string_view mode) {
    return call.name().find(mode) != std::string_view::npos;
  };
  const auto ratio = [&](const Formula& a, const Formula& b) {
    return scalar(graph, Formula::apply("/", {a, b}), ElementType::kF32);
  };
  const Formula& length = x.size(axis);
  const std::optional<Formula> factor = given_factor(call, axis, x.rank());
  const Array step = factor ? ratio(1, *factor) : ratio(length, count), places = as_real(iota(graph, count));
  const auto at = [&](const Array& place) {
    return take(x, axis,
                clamp(cast(place, ElementType::kI64), 0, scalar(graph, length - 1, ElementType::kI64)));
  };
  if (is_mode("nearest")) return at((is_mode("exact") ? places + 0.5 : places) * step);

  Array source = call.flag("align_corners") ? places * ratio(length - 1, larger(count - 1, 1))
                                            : (places + 0.5) * step - 0.5;
  if (!is_mode("cubic")) source = maximum(source, 0);
  const Array left = math(MathFunction::kFloor, source);
  const Array past = reshape(source - left, with_size(Sizes(x.rank() - axis, 1), 0, count));
  if (!is_mode("cubic")) return at(left) * (1 - past) + at(left + 1) * past;
  return at(left - 1) * cubic_weight(past + 1, false) + at(left) * cubic_weight(past, true) +
         at(left + 1) * cubic_weight(1 - past, true) + at(left + 2) * cubic_weight(2 - past, false);
}

Results interpolate(const OpCall& call) {
  Array x = call.self();
  const Sizes shape = call.shape();
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    if (shape.at(axis) != x.size(axis)) x = resample(call, x, axis, shape[axis]);
  }
  return x;
}

constexpr Lowering kOps[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
     "_upsample_nearest_exact2d "
     "_upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d "
     "upsample_bicubic2d",
     interpolate},
};

}  // namespace

Lowerings resampling_ops() { return kOps; }

}  // namespace ingot::pt2
