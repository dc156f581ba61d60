// Ops that read or write at places that a tensor gives.
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/integers.h"
#include "compiler/pt2/ops/masks.h"
#include "compiler/pt2/ops/rows.h"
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
  Sizes shape = graph.shape(distinct), spread = ids.shape;
  shape.push_back(table.size(1));
  spread.push_back(table.size(1));
  const ValueId rows =
      graph.emit(node_of(op::Embed{}, {distinct, graph.matrix(dense(table), table.type)}), shape);
  return expand(whole(graph, rows, table.type), ids.rank() == 0 ? shape : spread);
}

bool is_mask(const Array& index) {
  return index.graph != nullptr && (index.type == ElementType::kBool || index.type == ElementType::kU8);
}

// A mask stands for the places at which it is true, with an index for each of its dimensions.
std::vector<Array> without_masks(const OpCall& call) {
  const std::vector<Array> given = call.tensors("indices", true);
  const bool is_alone = std::ranges::count(given, nullptr, &Array::graph) + 1 == std::ssize(given);
  std::vector<Array> indices;
  for (const Array& index : given) {
    if (!is_mask(index)) {
      indices.push_back(index);
      continue;
    }
    const auto said = is_alone && call.name() == "index"
                          ? std::optional(call.result_size(std::ssize(indices)))
                          : std::nullopt;
    std::ranges::copy(coordinates_of(true_places(flattened(index), said), index.shape),
                      std::back_inserter(indices));
  }
  return indices;
}

// x[:, i, j], as a single index into one axis of a rearranged x.
class Selection {
 public:
  // Unless it `checks` the indices, it takes the nearest that are right.
  explicit Selection(const OpCall& call, bool checks = true)
      : source_(call.self()), places_(scalar(call.graph(), 0, ElementType::kI32)) {
    const std::vector<Array> indices = without_masks(call);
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
      Array given = indices[chosen[index]];
      const Formula& length = source_.shape[axis_ + index];
      const Array size = scalar(call.graph(), length, ElementType::kI32);
      if (checks) {
        check_indices(given, 0 - length, length);
      } else {
        given = clamp(given, 0 - size, size - 1);
      }
      places_ = chosen.size() == 1 ? given
                                   : places_ * size + binary(Arithmetic::kRemainder, low_words(given), size);
    }
    shape.insert(shape.erase(first, first + std::ssize(chosen)), count);
    flat_ = reshape(source_, shape);
  }

  Array read() const { return take(flat_, axis_, places_); }
  Array write(const Array& values, bool accumulate) const {
    return permute(reshape(put(flat_, axis_, places_, values, {accumulate}), source_.shape),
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
    if (is_mask(mask)) return where(mask, accumulate ? x + values : values, x);
  }
  return Selection(call).write(values, accumulate);
}

Results write_range(const OpCall& call) {
  const Range range = range_of(call);
  const Array x = call.self();
  return overwrite(x, range, reshape(call.tensor("src"), with_size(x.shape, range.axis, range.count)));
}

Results take_along_dim(const OpCall& call) {
  const Array x = call.has("dim") ? call.self() : flattened(call.self());
  const int64_t axis = call.integer("dim", 0);
  const Array given = call.has("dim") ? call.other() : flattened(call.other());
  check_indices(given, 0 - x.size(axis), x.size(axis));
  return take_along(expand(x, with_size(call.shape(), axis, x.size(axis))), axis,
                    expand(given, call.shape()));
}

Results flat_place(const OpCall& call) {
  const Array x = flattened(call.self()), indices = flattened(call.other());
  check_indices(indices, 0 - x.size(0), x.size(0));
  return call.name() == "take"
             ? take(x, 0, indices)
             : put(x, 0, indices, flattened(call.tensor("source")), {call.flag("accumulate")});
}

Results embedding_renorm(const OpCall& call) {
  const Array table = call.self(), ids = flattened(checked(call, "indices", table.size(0)));
  return put(table, 0, ids,
             within_norm(take(table, 0, ids), call.number("norm_type"), {1}, call.number("max_norm")));
}

Results embedding_bag(const OpCall& call) {
  enum Mode : uint8_t { kSum, kMean, kMaximum };
  Graph& graph = call.graph();
  const Array ids = call.other(), offsets = as_int32(call.tensor("offsets"));
  const Formula bags = call.result_size(0);
  Array rows = embedding(call)[0];
  if (call.has("per_sample_weights")) rows = rows * unsqueeze(call.tensor("per_sample_weights"), 1);
  const Array owners = search_sorted(offsets, places(graph, ids.size(0)), true) - 1;
  require(at_most(0, owners), "the first offset must be 0. Check the inputs");
  // A bag beyond the last takes the padding, and is not written.
  const Formula given = call.size("padding_idx", -1);
  const Formula padding = call.name() == "embedding_bag" && call.has("padding_idx")
                              ? from_start(given, call.self().size(0))
                              : given;
  const Array bag = where(equal(ids, whole_number(graph, padding)), whole_number(graph, bags), owners);
  const Array sizes = put(filled(graph, {bags, 1}, 0, rows.type), 0, bag, real_number(graph, 1), {true});
  if (call.integer("mode", kSum) == kMaximum) {
    const Array tops =
        put(filled(graph, call.shape(), -kInfinite, rows.type), 0, bag, rows, {true, Arithmetic::kMaximum});
    return where(equal(sizes, 0), 0, tops);
  }
  const Array sums = put(filled(graph, call.shape(), 0, rows.type), 0, bag, rows, {true});
  return call.integer("mode", kSum) == kMean ? sums / maximum(sizes, 1) : sums;
}

constexpr Lowering kIndexingOps[] = {
    {"embedding", embedding},
    {"index _unsafe_index", [](const OpCall& call) -> Results { return Selection(call).read(); }},
    {"index_put _unsafe_index_put", index_put},
    {"index_select",
     [](const OpCall& call) -> Results {
       const Array x = with_an_axis(call.self());
       return take(x, call.axis(), checked(call, "index", x.size(call.axis())));
     }},
    {"take_along_dim", take_along_dim},
    {"take put", flat_place},
    {"slice_scatter select_scatter", write_range},
    {"embedding_bag _embedding_bag _embedding_bag_forward_only", embedding_bag},
    {"embedding_renorm", embedding_renorm},
    {"_unsafe_masked_index", of<[](C call) {
       const Array filler = like_result(call, "fill");
       return product(call.self().shape) == 0
                  ? expand(filler, call.shape())
                  : where(call.tensor("mask"), Selection(call, false).read(), filler);
     }>},
    {"_unsafe_masked_index_put_accumulate", of<[](C call) {
       return Selection(call, false).write(where(call.tensor("mask"), call.tensor("values"), 0), true);
     }>},
};

}  // namespace

Lowerings indexing_ops() { return kIndexingOps; }

}  // namespace ingot::pt2
