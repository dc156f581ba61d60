// Ops that run along dimensions. The importer drops the axes that are not to be kept.
#include <cmath>

#include "compiler/pt2/arrays/host.h"
#include "compiler/pt2/ops/numeric/spectra.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

Array summed_as(const OpCall& call) { return convert(call.self(), call.type()); }

Results any_or_all(const OpCall& call) {
  const Array holds = truth(call.self());
  // Only for these does an empty list not stand for all dimensions.
  if (call.has("dim") && call.integers("dim").empty()) return holds;
  // By counting, which an empty axis allows.
  return call.name() == "any" ? less(0, sum(holds, call.axes()))
                              : equal(sum(logical_not(holds), call.axes()), 0);
}

template <Reduction kReduction>
Results reduced(const OpCall& call) {
  return reduce(kReduction, summed_as(call), call.axes());
}

Array place_of_extreme(const OpCall& call, Reduction reduction) {
  const Array x = call.self();
  const bool is_flat = !call.has("dim") || x.rank() == 0;
  Array place =
      reduce(reduction, is_flat ? reshape(x, {product(x.shape)}) : x, {is_flat ? 0 : call.integer("dim")});
  place.type = ElementType::kI64;
  return place;
}

Results extreme(const OpCall& call) {
  const bool is_largest = call.name() == "max";
  if (call.has("other"))
    return is_largest ? maximum(call.self(), call.other()) : minimum(call.self(), call.other());
  return std::vector{reduce(is_largest ? Reduction::kMaximum : Reduction::kMinimum, call.self(), call.axes()),
                     place_of_extreme(call, is_largest ? Reduction::kArgMaximum : Reduction::kArgMinimum)};
}

Results spread(const OpCall& call) {
  const double correction = call.number("correction", call.number("unbiased", 1));
  const Array squared = variance(call.self(), call.axes(), correction);
  return std::vector{call.name().starts_with("std") ? math(MathFunction::kSqrt, squared) : squared,
                     reduce(Reduction::kMean, call.self(), call.axes())};
}

Results norm(const OpCall& call) {
  const Shape axes = call.axes();
  if (call.name() == "linalg_norm" && call.has("ord") && axes.size() > 1)
    return matrix_norm(call, call.self(), axes, "ord");
  return vector_norm(call.self(), call.number("ord", call.number("p", 2)), axes);
}

Results cosine_similarity(const OpCall& call) {
  const Sizes shape = broadcast(call.self().shape, call.other().shape);
  const Shape axis = shape.empty() ? Shape{} : Shape{call.integer("dim", 1)};
  const auto unit = [&](const Array& x) {
    return x / maximum(vector_norm(expand(x, shape), 2, axis), call.number("eps", 1e-8));
  };
  return reduce(Reduction::kSum, unit(call.self()) * unit(call.other()), axis);
}

Results weight_norm(const OpCall& call) {
  const Array direction = call.tensor("v");
  // To PyTorch, -1 alone does not count from the end, but stands for the whole tensor.
  const int64_t given = call.integer("dim", 0),
                kept = given == -1 ? -1 : Array::checked_axis(given, direction.rank());
  Shape axes;
  for (int64_t axis = 0; axis < direction.rank(); ++axis) {
    if (axis != kept) axes.push_back(axis);
  }
  return direction * (call.tensor("g") / vector_norm(direction, 2, axes));
}

Results log_sum_exp(const OpCall& call) {
  if (product(call.self().shape) == 0) return filled(call.graph(), call.shape(), -kInfinite, call.type());
  const Array x = as_real(call.self()), top = reduce(Reduction::kMaximum, x, call.axes());
  const Array shift = where(less(math(MathFunction::kAbs, top), INFINITY), top, 0);
  return math(MathFunction::kLog, reduce(Reduction::kSum, math(MathFunction::kExp, x - shift), call.axes())) +
         shift;
}

Results normalized_exponentials(const OpCall& call) {
  return softmax(
      with_an_axis(call.self()), call.axis(),
      {.logarithm = call.name().ends_with("log_softmax"), .hidden_is_nan = call.name() != "_safe_softmax"});
}

Results difference(const OpCall& call) {
  const int64_t axis = call.integer("dim", -1);
  std::vector<Array> parts;
  for (const char* name : {"prepend", "self", "append"}) {
    if (call.has(name)) parts.push_back(cast(call.tensor(name), call.type()));
  }
  if (call.size("n", 1) == 0) return call.self();
  Array x = concat(parts, axis);
  for (int64_t order = 0; order < loop_length(call.size("n", 1), "n"); ++order) {
    const Formula count = x.size(axis) - 1;
    x = binary(x.type == ElementType::kBool ? Arithmetic::kXor : Arithmetic::kSubtract,
               narrow(x, {axis, 1, count}), narrow(x, {axis, 0, count}));
  }
  return x;
}

// The values and their places.
std::vector<Array> ranked(const OpCall& call, const std::optional<Formula>& wanted, bool largest_first) {
  const int64_t axis = call.axis(-1);
  const Array x = move_axis(with_an_axis(call.self()), axis, -1);
  const Array places = order_of(x, wanted.value_or(x.size(-1)), largest_first);
  return {move_axis(take_along(x, -1, places), -1, axis), move_axis(places, -1, axis)};
}

// Of equals, it gives the place of the latest.
Results running_extreme(const OpCall& call) {
  const Array x = with_an_axis(call.self());
  const Array values =
      cumulate(x, call.axis(), call.name() == "cummax" ? Arithmetic::kMaximum : Arithmetic::kMinimum);
  const Array records = where(either(equal(x, values), is_nan(x)), places_along(x, call.axis()), 0);
  return Arrays{values, cumulate(records, call.axis(), Arithmetic::kMaximum)};
}

// Each step doubles the stretch that an element has taken in. One shift for the whole line would underflow.
Results running_log_sum_exp(const OpCall& call) {
  const Array x = with_an_axis(as_real(call.self()));
  const int64_t axis = call.axis();
  const Formula doublings = Formula::apply("ceil", {Formula::apply("log2", {larger(x.size(axis), 1)})});
  return repeat_steps(
      doublings, {x, whole_number(call.graph(), 1)}, [&](const Array& /*step*/, const Arrays& now) -> Arrays {
        const Array earlier = places_along(x, axis) - now[1];
        return {where(less(earlier, 0), now[0],
                      log_add_exp(now[0], take(now[0], axis, flattened(maximum(earlier, 0))))),
                now[1] * 2};
      })[0];
}

Results reduced_without_nan(const OpCall& call) {
  const Array counts = equal(call.self(), call.self());
  const Array sums = sum(convert(where(counts, call.self(), 0), call.type()), call.axes());
  return call.name() == "nansum" ? sums : sums / sum(counts, call.axes());
}

Results sum_to_size(const OpCall& call) {
  const Array x = call.self();
  Sizes kept = call.shape();
  kept.insert(kept.begin(), x.shape.size() - std::min(kept.size(), x.shape.size()), 1);
  Shape axes = all_axes(x);
  std::erase_if(axes, [&](int64_t axis) { return kept[axis] != 1; });
  return sum(x, axes);
}

Results renormalized(const OpCall& call) {
  Shape others = all_axes(call.self());
  std::erase(others, call.axis());
  return within_norm(call.self(), call.number("p"), others, call.number("maxnorm"));
}

constexpr Lowering kReductionOps[] = {
    {"sum", reduced<Reduction::kSum>},
    {"mean", reduced<Reduction::kMean>},
    {"prod", reduced<Reduction::kProduct>},
    {"amax", reduced<Reduction::kMaximum>},
    {"amin", reduced<Reduction::kMinimum>},
    {"any all", any_or_all},
    {"max min", extreme},
    {"argmax", [](const OpCall& call) -> Results { return place_of_extreme(call, Reduction::kArgMaximum); }},
    {"argmin", [](const OpCall& call) -> Results { return place_of_extreme(call, Reduction::kArgMinimum); }},
    {"var std var_mean std_mean", spread},
    {"linalg_vector_norm linalg_norm norm", norm},
    {"cosine_similarity", cosine_similarity},
    {"_weight_norm _weight_norm_interface", weight_norm},
    {"logsumexp", log_sum_exp},
    {"cumsum", of<[](C call) { return cumulate(with_an_axis(summed_as(call)), call.axis()); }>},
    {"cumprod",
     of<[](C call) { return cumulate(with_an_axis(summed_as(call)), call.axis(), Arithmetic::kMultiply); }>},
    {"cummax cummin", running_extreme},
    {"logcumsumexp", running_log_sum_exp},
    {"aminmax", of<[](C call) {
       return Arrays{smallest(call.self(), call.axes()), largest(call.self(), call.axes())};
     }>},
    {"nansum nanmean", reduced_without_nan},
    {"count_nonzero", of<[](C call) { return sum(truth(call.self()), call.axes()); }>},
    {"sum_to_size", sum_to_size},
    {"renorm", renormalized},
    {"_softmax_backward_data",
     of<[](C call) { return call.other() * (call.self() - sum(call.self() * call.other(), call.axes())); }>},
    {"msort", of<[](A x) { return move_axis(sorted_along_rows(move_axis(with_an_axis(x), 0, -1)), -1, 0); }>},
    {"diff", difference},
    {"softmax _softmax _safe_softmax log_softmax _log_softmax", normalized_exponentials},
    {"topk",
     [](const OpCall& call) -> Results { return ranked(call, call.size("k"), call.flag("largest", true)); }},
    {"sort", [](const OpCall& call) -> Results { return ranked(call, {}, call.flag("descending")); }},
    {"argsort", [](const OpCall& call) -> Results { return ranked(call, {}, call.flag("descending"))[1]; }},
};

}  // namespace

Lowerings reduction_ops() { return kReductionOps; }

}  // namespace ingot::pt2
