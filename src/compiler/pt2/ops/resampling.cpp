// F.interpolate, one axis after another.
#include "compiler/pt2/arrays/functions.h"
#include "compiler/pt2/arrays/products.h"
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

// With antialiasing, the filter widens as the image shrinks.
Array resample_smoothly(const OpCall& call, const Array& x, int64_t axis, const Formula& count) {
  Graph& graph = call.graph();
  const Formula& length = x.size(axis);
  if (length == count) return x;
  const std::optional<Formula> factor = given_factor(call, axis, x.rank());
  const Formula step = call.flag("align_corners") ? Formula::apply("/", {length - 1, larger(count - 1, 1)}) *
                                                        Formula::apply(">", {count, 1})
                       : factor                   ? Formula::apply("/", {1, *factor})
                                                  : Formula::apply("/", {length, count});
  const Array centres = (iota(graph, count) + 0.5) * real_number(graph, step);
  const Array distance =
      absolute((unsqueeze(iota(graph, length), 1) - centres + 0.5) / real_number(graph, larger(step, 1)));
  const Array weights = is_mode(call, "linear")
                            ? maximum(1 - distance, 0)
                            : where(less(distance, 1), cubic_weight(distance, true, -0.5),
                                    where(less(distance, 2), cubic_weight(distance, false, -0.5), 0));
  const Array sums = sum(weights, {0}), rows = move_axis(x, axis, -1);
  const Array mixed =
      multiply_matrices(joined_axes(rows, 0, x.rank() - 1), weights / where(equal(sums, 0), 1, sums));
  return move_axis(reshape(mixed, with_size(rows.shape, -1, count)), -1, axis);
}

Results interpolate(const OpCall& call) {
  Array x = call.self();
  const Sizes shape = call.shape();
  if (!x.is_real() && !is_mode(call, "nearest")) {
    refuse("blends integers, which PyTorch rounds differently on each processor. Call .float() first");
  }
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    x = (call.name().ends_with("_aa") ? resample_smoothly : resample)(call, x, axis, shape.at(axis));
  }
  return x;
}

constexpr Lowering kResamplingOps[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
     "_upsample_nearest_exact2d "
     "_upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d "
     "upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa",
     interpolate},
};

}  // namespace

Lowerings resampling_ops() { return kResamplingOps; }

}  // namespace ingot::pt2
