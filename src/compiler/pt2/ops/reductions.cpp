// Ops that run along dimensions.
#include <cmath>

#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/integers.h"
#include "compiler/pt2/arrays/slicing.h"
#include "compiler/pt2/ops/lowerings.h"
#include "compiler/pt2/ops/precision.h"

namespace ingot::pt2 {
namespace {

// The importer drops the axes that are not to be kept.
Shape axes_of(const OpCall& call) {
  const int64_t rank = call.self().rank();
  Shape axes = call.integers("dim");
  for (int64_t axis = 0; axis < rank && call.integers("dim").empty(); ++axis) axes.push_back(axis);
  return rank == 0 ? Shape{} : axes;
}

Array summed_as(const OpCall& call) { return convert(call.self(), call.type()); }

Results any_or_all(const OpCall& call) {
  const Array truth = cast(call.self(), ElementType::kBool);
  // Only for these does an empty list not stand for all dimensions.
  if (call.has("dim") && call.integers("dim").empty()) return truth;
  return reduce(call.name() == "any" ? Reduction::kMaximum : Reduction::kMinimum, truth, axes_of(call));
}

template <Reduction kReduction>
Results reduced(const OpCall& call) {
  return reduce(kReduction, summed_as(call), axes_of(call));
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
  return std::vector{
      reduce(is_largest ? Reduction::kMaximum : Reduction::kMinimum, call.self(), axes_of(call)),
      place_of_extreme(call, is_largest ? Reduction::kArgMaximum : Reduction::kArgMinimum)};
}

Results spread(const OpCall& call) {
  const double correction = call.number("correction", call.number("unbiased", 1));
  const Array squared = variance(call.self(), axes_of(call), correction);
  return std::vector{call.name().starts_with("std") ? math(MathFunction::kSqrt, squared) : squared,
                     reduce(Reduction::kMean, call.self(), axes_of(call))};
}

Array vector_norm(const Array& x, double order, const Shape& axes) {
  if (order == 2) return math(MathFunction::kSqrt, reduce(Reduction::kSum, x * x, axes));
  const Array size = math(MathFunction::kAbs, x);
  if (order == 0) return reduce(Reduction::kSum, cast(x, ElementType::kBool), axes);
  if (order == 1 || std::isinf(order))
    return reduce(order == 1  ? Reduction::kSum
                  : order > 0 ? Reduction::kMaximum
                              : Reduction::kMinimum,
                  size, axes);
  return binary(Arithmetic::kPower, reduce(Reduction::kSum, binary(Arithmetic::kPower, size, order), axes),
                1 / order);
}

Results norm(const OpCall& call) {
  const Shape axes = axes_of(call);
  if (call.name() == "linalg_norm" && call.has("ord") && axes.size() > 1 && call.text("ord") != "fro")
    refuse("takes the norm of a matrix. Use torch.linalg.vector_norm");
  const double order = call.text("ord") == "fro" ? 2 : call.number("ord", call.number("p", 2));
  return vector_norm(call.self(), order, axes);
}

Results cosine_similarity(const OpCall& call) {
  const Sizes shape = broadcast(call.self().shape, call.other().shape);
  const Shape axis = {call.integer("dim", 1)};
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
  const Array x = as_real(call.self()), top = reduce(Reduction::kMaximum, x, axes_of(call));
  const Array shift = where(less(math(MathFunction::kAbs, top), INFINITY), top, 0);
  return math(MathFunction::kLog,
              reduce(Reduction::kSum, math(MathFunction::kExp, x - shift), axes_of(call))) +
         shift;
}

Results normalized_exponentials(const OpCall& call) {
  return softmax(
      call.self(), call.integer("dim"),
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

// The places of the first `count` along the last axis. Equals keep their order.
Array order_of(const Array& x, const Formula& count, bool largest_first) {
  if (x.is_wide()) {
    // By the low words, which have no sign, and then by the high words.
    const Array rough =
        order_of(binary(Arithmetic::kXor, low_words(x), INT32_MIN), x.size(-1), largest_first);
    return take_along(rough, -1, order_of(take_along(high_words(x), -1, rough), count, largest_first));
  }
  Array places = map_rows(x, count, [&](ValueId id, const Sizes& shape) {
    return x.graph->emit(node_of(op::TopK{.smallest = !largest_first}, {id}), shape, {{"count", count}}) + 1;
  });
  places.type = ElementType::kI64;
  return places;
}

// The values and their places.
std::vector<Array> ranked(const OpCall& call, const std::optional<Formula>& wanted, bool largest_first) {
  const int64_t axis = call.integer("dim", -1);
  const Array x = move_axis(call.self(), axis, -1);
  const Array places = order_of(x, wanted.value_or(x.size(-1)), largest_first);
  return {move_axis(take_along(x, -1, places), -1, axis), move_axis(places, -1, axis)};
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
    {"cumsum", [](const OpCall& call) -> Results { return cumulate(summed_as(call), call.integer("dim")); }},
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
