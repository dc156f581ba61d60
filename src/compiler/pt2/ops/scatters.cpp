// gather, and the ops that write or accumulate along one dimension.
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

// The corner of x that has those sizes, but for one axis.
Array corner(Array x, const Sizes& shape, std::optional<int64_t> but_for) {
  if (x.rank() != std::ssize(shape)) refuse("expected an index of {} dimensions", x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis != but_for) x = narrow(x, {axis, 0, shape[axis]});
  }
  return x;
}

// Applies `change` to a corner of x.
Array within_corner(const Array& x, const Sizes& shape, int64_t axis,
                    const std::function<Array(const Array&)>& change) {
  if (axis == x.rank()) return change(x);
  const Range range{axis, 0, shape[axis]};
  return overwrite(x, range, within_corner(narrow(x, range), shape, axis + 1, change));
}

Results gather(const OpCall& call) {
  const Array x = with_an_axis(call.self()), indices = with_an_axis(call.tensor("index"));
  check_indices(indices, 0, x.size(call.axis()));
  return take_along(corner(x, indices.shape, call.axis()), call.axis(), indices);
}

// put() or put_along(), with its axis and its indices.
using Writer = std::function<Array(const Array& into, const Array& updates, const op::Scatter& how)>;

// As the call's "reduce" and "include_self" say.
Array reduced_into(const OpCall& call, Array x, const Array& updates, const Writer& write) {
  using enum Arithmetic;
  constexpr std::pair<std::string_view, Arithmetic> kSteps[] = {
      {"add", kAdd},       {"sum", kAdd},      {"mean", kAdd},    {"multiply", kMultiply},
      {"prod", kMultiply}, {"amax", kMaximum}, {"amin", kMinimum}};
  const std::string reduction = call.text("reduce", call.name().ends_with("_add") ? "add" : "");
  if (reduction.empty()) return write(x, updates, {});
  const auto* step = std::ranges::find(kSteps, reduction, &std::pair<std::string_view, Arithmetic>::first);
  if (step == std::end(kSteps)) refuse("the reduction '{:.20}' is unknown", reduction);
  const bool includes_self = call.flag("include_self", true);
  // Any update can stand in for an extreme of nothing.
  if (!includes_self)
    x = write(
        x,
        step->second >= kMaximum ? updates : scalar(call.graph(), step->second == kMultiply ? 1 : 0, x.type),
        {});
  x = write(x, updates, {true, step->second});
  if (reduction != "mean") return x;
  const Array own = filled(call.graph(), x.shape, includes_self ? 1 : 0, ElementType::kI32);
  const Array counts = maximum(write(own, whole_number(call.graph(), 1), {true}), 1);
  return x.is_real() ? x / counts : binary(kDivide, x - binary(kRemainder, x, counts), counts);
}

Results scatter(const OpCall& call) {
  const Array x = with_an_axis(call.self()), indices = with_an_axis(call.tensor("index"));
  if (product(indices.shape) == 0) return x;
  const int64_t axis = call.axis();
  check_indices(indices, 0, x.size(axis));
  if (indices.rank() != x.rank()) refuse("expected an index of {} dimensions", x.rank());
  const Array updates =
      call.has("src") ? corner(with_an_axis(call.tensor("src")), indices.shape, {}) : call.tensor("value");
  return within_corner(x, with_size(indices.shape, axis, x.size(axis)), 0, [&](const Array& part) {
    return reduced_into(call, part, updates,
                        [&](const Array& into, const Array& from, const op::Scatter& how) {
                          return put_along(into, axis, indices, from, how);
                        });
  });
}

Results index_write(const OpCall& call) {
  const Array x = with_an_axis(call.self()), indices = flattened(call.tensor("index"));
  const int64_t axis = call.axis();
  check_indices(indices, call.name() == "index_fill" ? 0 - x.size(axis) : 0, x.size(axis));
  const Array updates =
      call.has("value") ? call.tensor("value") : call.tensor("source") * call.tensor("alpha", 1);
  return reduced_into(call, x, updates, [&](const Array& into, const Array& from, const op::Scatter& how) {
    return put(into, axis, indices, from, how);
  });
}

constexpr Lowering kScatterOps[] = {
    {"gather", gather},
    {"scatter scatter_add scatter_reduce", scatter},
    {"index_copy index_add index_fill index_reduce", index_write},
};

}  // namespace

Lowerings scatter_ops() { return kScatterOps; }

}  // namespace ingot::pt2
