// Each is a bare normalization, a multiplication and an addition, which raise_patterns() folds together.
#include <cfloat>

#include "compiler/pt2/arrays/functions.h"
#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/ops/lowerings.h"

namespace ingot::pt2 {
namespace {

constexpr double kEpsilon = 1e-5;

// Shaped to broadcast along dimension 1 of x.
Array per_channel(const OpCall& call, std::string_view name, double otherwise) {
  const Array x = call.self();
  if (!call.has(name)) return scalar(call.graph(), otherwise, x.type);
  return reshape(call.tensor(name), with_size(Sizes(std::max<int64_t>(x.rank() - 1, 0), 1), 0, x.size(1)));
}

// Adds the mean and the inverse deviation of each row.
Results with_statistics(const OpCall& call, const Array& result, const Array& rows) {
  const Array average = rows.size(-1) == 0 ? sum(rows, {-1}) : mean(rows, {-1});
  return std::vector{result, average,
                     math(MathFunction::kInverseSqrt, variance(rows, {-1}) + call.number("eps", kEpsilon))};
}

Results layer_norm(const OpCall& call) {
  const Array x = call.self();
  const auto outer = x.rank() - std::ssize(call.sizes("normalized_shape"));
  Sizes rows(x.shape.begin(), x.shape.begin() + Array::checked_axis(outer, x.rank()));
  const Formula width = product(std::span(x.shape).subspan(rows.size()));
  rows.push_back(width);
  const bool centred = call.name().ends_with("layer_norm");
  const double last_digit = x.type == ElementType::kF64 ? DBL_EPSILON : FLT_EPSILON;
  const double epsilon = call.number("eps", centred ? kEpsilon : last_digit);
  Array y = normalize(reshape(x, rows), epsilon, centred);
  if (call.has("weight")) y = y * reshape(call.tensor("weight"), {width});
  if (call.has("bias")) y = y + reshape(call.tensor("bias"), {width});
  return call.name() == "native_layer_norm" ? with_statistics(call, y, reshape(x, rows)) : y;
}

Array scaled_by_channel(const OpCall& call, const Array& mean, const Array& variance) {
  const Array scale = math(MathFunction::kInverseSqrt, variance + call.number("eps", kEpsilon)) *
                      per_channel(call, "weight", 1);
  const Array shift = per_channel(call, "bias", 0);
  // Statistics of the input may be large beside its spread, so they are taken off first.
  return mean.is_constant() ? call.self() * scale + (shift - mean * scale)
                            : (call.self() - mean) * scale + shift;
}

Results group_norm(const OpCall& call, const Formula& groups) {
  const Array x = call.self();
  const Formula& batch = x.size(0);
  const Formula each = floor_divide(x.size(1), groups);
  const Sizes channels = with_size(with_size(Sizes(x.rank(), 1), 0, batch), 1, x.size(1));
  Shape pixels;
  for (int64_t axis = 2; axis < x.rank(); ++axis) pixels.push_back(axis);
  // Over the pixels first, which serves either order of channels and pixels.
  const auto group_mean = [&](const Array& values) {
    const Array means = reshape(reduce(Reduction::kMean, values, pixels), {batch, groups, each});
    return reshape(expand(each == 1 ? means : reduce(Reduction::kMean, means, {2}), means.shape), channels);
  };
  const Array average = group_mean(x), centred = x - average;
  const Array result = scaled_by_channel(call, average, group_mean(centred * centred));
  if (call.name() != "native_group_norm") return result;
  return with_statistics(call, result,
                         reshape(x, {batch, groups, each * product(std::span(x.shape).subspan(2))}));
}

Results batch_norm(const OpCall& call) {
  const bool measures = call.flag("training") || call.flag("use_input_stats");
  if (!measures)
    return scaled_by_channel(call, per_channel(call, "running_mean", 0), per_channel(call, "running_var", 1));
  if (call.has("running_mean"))
    refuse("updates its statistics. Call .eval() on the model before exporting it");
  const Array x = call.self();
  if (call.name() == "instance_norm") return group_norm(call, x.size(1));
  Shape others = {0};
  for (int64_t axis = 2; axis < x.rank(); ++axis) others.push_back(axis);
  return with_statistics(call, scaled_by_channel(call, mean(x, others), variance(x, others)),
                         joined_axes(move_axis(x, 1, 0), 1, x.rank()));
}

constexpr Lowering kNormOps[] = {
    {"layer_norm native_layer_norm rms_norm _fused_rms_norm", layer_norm},
    {"batch_norm native_batch_norm instance_norm _native_batch_norm_legit "
     "_native_batch_norm_legit_no_training "
     "_native_batch_norm_legit_functional _batch_norm_no_update",
     batch_norm},
    {"group_norm native_group_norm",
     [](const OpCall& call) {
       return group_norm(call, call.size(call.has("group") ? "group" : "num_groups"));
     }},
};

}  // namespace

Lowerings norm_ops() { return kNormOps; }

}  // namespace ingot::pt2
