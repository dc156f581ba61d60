// Ops that read or write at places that a tensor gives.
#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/integers.h"
#include "compiler/pt2/ops/lowerings.h"
#include "compiler/pt2/ops/views.h"

namespace ingot::pt2 {
namespace {

Array checked(const OpCall& call, std::string_view name, const Formula& size) {
  Array indices = call.tensor(name);
  check_indices(indices, 0, size);
  return indices;
}

Results embedding(const OpCall& call) {
  Graph& graph = call.graph();
  const Array table = call.tensor("weight"), ids = checked(call, "indices", table.size(0));
  if (!table.is_constant() || !table.is_real() || ids.is_constant() || !product(table.shape).constant())
    return take(table, 0, ids);
  const ValueId distinct = dense(unexpanded(ids));
  Sizes shape = graph.shape(distinct);
  shape.push_back(table.size(1));
  const ValueId rows =
      graph.emit(node_of(op::Embed{}, {distinct, graph.matrix(dense(table), table.type)}), shape);
  return expand(whole(graph, rows, table.type), ids.rank() == 0 ? shape : call.shape());
}

// x[:, i, j], as a single index into one axis of a rearranged x.
class Selection {
 public:
  explicit Selection(const OpCall& call)
      : source_(call.self()), places_(scalar(call.graph(), 0, ElementType::kI32)) {
    const std::vector<Array> indices = call.tensors("indices", true);
    Shape chosen;
    for (int64_t axis = 0; axis < source_.rank(); ++axis)
      (axis < std::ssize(indices) && indices[axis].graph != nullptr ? chosen : order_).push_back(axis);
    if (chosen.empty()) refuse("expected an index");
    // Indices that are apart put their dimensions first.
    axis_ = chosen.back() - chosen.front() + 1 == std::ssize(chosen) ? chosen.front() : 0;
    order_.insert(order_.begin() + axis_, chosen.begin(), chosen.end());
    source_ = permute(source_, order_);

    Sizes shape = source_.shape;
    const auto first = shape.begin() + axis_;
    const Formula count = product({first, chosen.size()});
    for (size_t index = 0; index < chosen.size(); ++index) {
      const Array& given = indices[chosen[index]];
      const Formula& length = source_.shape[axis_ + index];
      const Array size = scalar(call.graph(), length, ElementType::kI32);
      check_indices(given, 0 - length, length);
      places_ = chosen.size() == 1 ? given
                                   : places_ * size + binary(Arithmetic::kRemainder, low_words(given), size);
    }
    shape.insert(shape.erase(first, first + std::ssize(chosen)), count);
    flat_ = reshape(source_, shape);
  }

  Array read() const { return take(flat_, axis_, places_); }
  Array write(const Array& values, bool accumulate) const {
    return permute(reshape(put(flat_, axis_, places_, values, accumulate), source_.shape),
                   inverse_of(order_));
  }

 private:
  Array source_;
  Array flat_;
  Array places_;
  Shape order_;
  int64_t axis_ = 0;
};

Results index_put(const OpCall& call) {
  const std::vector<Array> indices = call.tensors("indices", true);
  const Array x = call.self();
  Array values = call.tensor("values");
  const bool accumulate = call.flag("accumulate");
  const auto is_given = [](const Array& index) { return index.graph != nullptr; };
  if (std::ranges::count_if(indices, is_given) == 1 && product(values.shape) == 1) {
    const auto given = std::ranges::find_if(indices, is_given);
    Array mask = *given;
    for (int64_t rank = given - indices.begin() + mask.rank(); rank < x.rank(); ++rank)
      mask = unsqueeze(mask, -1);
    values = reshape(cast(values, x.type), {});
    if (mask.type == ElementType::kBool || mask.type == ElementType::kU8)
      return where(mask, accumulate ? x + values : values, x);
  }
  return Selection(call).write(values, accumulate);
}

// The corner of x that has those sizes, but for one axis.
Array corner(Array x, const Sizes& shape, std::optional<int64_t> but_for) {
  if (x.rank() != std::ssize(shape)) refuse("expected an index of {} dimensions", x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis != but_for) x = narrow(x, {axis, 0, shape[axis]});
  }
  return x;
}

Results gather(const OpCall& call) {
  const Array x = call.self();
  const int64_t axis = Array::checked_axis(call.integer("dim"), x.rank());
  const Array indices = checked(call, "index", x.size(axis));
  return take_along(corner(x, indices.shape, axis), axis, indices);
}

Results take_along_dim(const OpCall& call) {
  const Array x = call.self();
  const int64_t axis = call.integer("dim");
  const Array indices = expand(checked(call, "indices", x.size(axis)), call.shape());
  return take_along(expand(x, with_size(indices.shape, axis, x.size(axis))), axis, indices);
}

// Applies `change` to a corner of x.
Array within_corner(const Array& x, const Sizes& shape, int64_t axis,
                    const std::function<Array(const Array&)>& change) {
  if (axis == x.rank()) return change(x);
  const Range range{axis, 0, shape[axis]};
  return overwrite(x, range, within_corner(narrow(x, range), shape, axis + 1, change));
}

Results scatter(const OpCall& call) {
  const std::string reduction = call.text("reduce", call.name() == "scatter_add" ? "add" : "");
  if ((!reduction.empty() && reduction != "add" && reduction != "sum") || !call.flag("include_self", true))
    refuse("can only overwrite or add, and is asked for '{:.20}'. Rewrite it with a mask", reduction);
  const Array x = call.self();
  const int64_t axis = Array::checked_axis(call.integer("dim"), x.rank());
  const Array indices = checked(call, "index", x.size(axis));
  if (indices.rank() != x.rank()) refuse("expected an index of {} dimensions", x.rank());
  const Array updates =
      call.has("src") ? corner(call.tensor("src"), indices.shape, {}) : call.tensor("value");
  return within_corner(x, with_size(indices.shape, axis, x.size(axis)), 0, [&](const Array& part) {
    return put_along(part, axis, indices, updates, !reduction.empty());
  });
}

Results index_write(const OpCall& call) {
  const Array x = call.self();
  const int64_t axis = call.integer("dim");
  const Array indices = call.tensor("index");
  check_indices(indices, call.name() == "index_fill" ? 0 - x.size(axis) : 0, x.size(axis));
  const Array updates =
      call.has("value") ? call.tensor("value") : call.tensor("source") * call.tensor("alpha", 1);
  return put(x, axis, reshape(indices, {product(indices.shape)}), updates, call.name() == "index_add");
}

Results write_range(const OpCall& call) {
  const Range range = range_of(call);
  const Array x = call.self();
  return overwrite(x, range, reshape(call.tensor("src"), with_size(x.shape, range.axis, range.count)));
}

constexpr Lowering kIndexingOps[] = {
    {"embedding", embedding},
    {"index _unsafe_index", [](const OpCall& call) -> Results { return Selection(call).read(); }},
    {"index_put _unsafe_index_put", index_put},
    {"index_select",
     [](const OpCall& call) -> Results {
       const int64_t axis = call.integer("dim");
       return take(call.self(), axis, checked(call, "index", call.self().size(axis)));
     }},
    {"gather", gather},
    {"take_along_dim", take_along_dim},
    {"scatter scatter_add scatter_reduce", scatter},
    {"index_copy index_add index_fill", index_write},
    {"slice_scatter select_scatter", write_range},
};

}  // namespace

Lowerings indexing_ops() { return kIndexingOps; }

}  // namespace ingot::pt2
