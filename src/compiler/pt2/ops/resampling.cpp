// F.interpolate, one axis after another.
#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/slicing.h"
#include "compiler/pt2/ops/lowerings.h"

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

bool is_mode(const OpCall& call, std::string_view mode) {
  return call.name().find(mode) != std::string_view::npos;
}

// Whether PyTorch's kernel for the CPU, though it is given a factor, goes by the sizes. Some do so where an
// axis keeps its size, or doubles it.
Formula ignores_factor(const OpCall& call, const Formula& length, const Formula& count) {
  const auto is = [&](const Formula& size) {
    return size == count ? 1 : Formula::apply("==", {count, size});
  };
  if (is_mode(call, "linear")) return is(length);
  if (call.name() != "upsample_nearest2d") return 0;
  constexpr int kSmallImage = 128;
  return (is(length) + is(length * 2)) *
         Formula::apply("<=", {call.result_size(2) + call.result_size(3), kSmallImage});
}

// From one place of the result to the next, in the input's places.
Formula step_of(const OpCall& call, int64_t axis, const Formula& length, const Formula& count) {
  const std::optional<Formula> factor = given_factor(call, axis, call.self().rank());
  Formula by_sizes = length == count ? 1 : Formula::apply("/", {length, count});
  if (!factor) return by_sizes;
  const Formula ignores = length * *factor == count ? 0 : ignores_factor(call, length, count);
  return ignores * by_sizes + (1 - ignores) * Formula::apply("/", {1, *factor});
}

Array resample(const OpCall& call, const Array& x, int64_t axis, const Formula& count) {
  Graph& graph = call.graph();
  const auto ratio = [&](const Formula& a, const Formula& b) {
    return scalar(graph, Formula::apply("/", {a, b}), ElementType::kF32);
  };
  const Formula& length = x.size(axis);
  const Formula stride = step_of(call, axis, length, count);
  if (length == count && (stride == 1 || call.flag("align_corners"))) return x;
  const Array step = scalar(graph, stride, ElementType::kF32), places = as_real(iota(graph, count));
  const auto at = [&](const Array& place) {
    return take(x, axis,
                clamp(cast(place, ElementType::kI32), 0, scalar(graph, length - 1, ElementType::kI32)));
  };
  if (is_mode(call, "nearest")) return at((is_mode(call, "exact") ? places + 0.5 : places) * step);

  Array source = call.flag("align_corners") ? places * ratio(length - 1, larger(count - 1, 1))
                                            : (places + 0.5) * step - 0.5;
  if (!is_mode(call, "cubic")) source = maximum(source, 0);
  const Array left = math(MathFunction::kFloor, source);
  const Array past = reshape(source - left, with_size(Sizes(x.rank() - axis, 1), 0, count));
  if (!is_mode(call, "cubic")) return at(left) * (1 - past) + at(left + 1) * past;
  return at(left - 1) * cubic_weight(past + 1, false) + at(left) * cubic_weight(past, true) +
         at(left + 1) * cubic_weight(1 - past, true) + at(left + 2) * cubic_weight(2 - past, false);
}

Results interpolate(const OpCall& call) {
  Array x = call.self();
  const Sizes shape = call.shape();
  if (!x.is_real() && !is_mode(call, "nearest")) {
    refuse("blends integers, which PyTorch rounds differently on each processor. Call .float() first");
  }
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    x = resample(call, x, axis, shape.at(axis));
  }
  return x;
}

constexpr Lowering kResamplingOps[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
     "_upsample_nearest_exact2d "
     "_upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d "
     "upsample_bicubic2d",
     interpolate},
};

}  // namespace

Lowerings resampling_ops() { return kResamplingOps; }

}  // namespace ingot::pt2
