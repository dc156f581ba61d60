// Ops whose results PyTorch makes without copying.
#include "compiler/pt2/ops/views.h"

#include <numeric>

#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/host.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

using enum Sharing;

Range slice_range(const OpCall& call, int64_t axis, const Formula& size) {
  const auto bound = [&](const char* name, const Formula& otherwise) {
    const Formula given = call.has(name) ? call.size(name) : otherwise;
    if (given == size || given.constant() >= INT32_MAX) return size;
    return given == 0 ? given : smaller(larger(from_start(given, size), 0), size);
  };
  const Formula start = bound("start", 0), end = bound("end", size);
  const int64_t step = call.integer("step", 1);
  if (step < 1) refuse("expected a positive step");
  const Formula span = start == 0 ? end : larger(end - start, 0);
  std::optional<Formula> count = call.has("src") ? call.tensor("src").size(axis) : call.known_size(axis);
  return {axis, start, count.value_or(floor_divide(span + (step - 1), step)), step};
}

Results reshaped(const OpCall& call) {
  if (call.has("tensors")) {
    return call.tensors("tensors");
  }
  const Array x = call.self();
  if (call.has("dtype") && call.type() != x.type) refuse("reads bits as another type. Use .to() instead");
  return reshape(x, call.shape());
}

Array swap_axes(const Array& x, int64_t a, int64_t b) {
  if (x.rank() < 2) return x;
  Shape order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[Array::checked_axis(a, x.rank())], order[Array::checked_axis(b, x.rank())]);
  return permute(x, order);
}

Results permuted(const OpCall& call) {
  const Array x = call.self();
  Shape order = call.integers("dims");
  for (int64_t axis = x.rank(); !call.has("dims") && axis-- > 0;) order.push_back(axis);
  for (int64_t& axis : order) axis = Array::checked_axis(axis, x.rank());
  return permute(x, order);
}

Results moved(const OpCall& call) {
  const Array x = call.self();
  const Shape from = call.integers("source"), to = call.per_axis("destination", std::ssize(from), {});
  Shape order(x.rank(), -1);
  for (size_t index = 0; index < from.size(); ++index)
    order[Array::checked_axis(to[index], x.rank())] = Array::checked_axis(from[index], x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(order, axis) == 0 && std::ranges::count(order, -1) > 0)
      *std::ranges::find(order, -1) = axis;
  }
  return permute(x, order);
}

// The archive gives each piece's size.
Results pieces(const OpCall& call) {
  const Array x = call.self();
  const int64_t axis = call.name() == "dsplit"                   ? 2
                       : call.name() == "hsplit" && x.rank() > 1 ? 1
                                                                 : call.integer("dim", 0);
  if (call.has("tensor_indices_or_sections"))
    refuse("takes its places from a tensor. Give it a list, such as places.tolist()");
  std::vector<Array> parts;
  const Sizes cuts = call.sizes("indices");
  Formula start;
  for (size_t index = 0; index < call.operation().results.size(); ++index) {
    const Formula count = call.name() == "unbind" ? 1 : call.result_size(axis, index);
    // Pieces overlap where the cuts do not rise.
    if (index > 0 && index <= cuts.size())
      start = smaller(larger(from_start(cuts[index - 1], x.size(axis)), 0), x.size(axis));
    parts.push_back(narrow(x, {axis, count == 0 ? 0 : start, count}));
    start = start + count;
  }
  return parts;
}

// start + i * strides[0] + j * strides[1] + ..., for each place (i, j, ...) of the shape.
Array strided_places(Graph& graph, const Sizes& shape, const Sizes& strides, const Formula& start) {
  if (shape.size() != strides.size()) refuse("expected a stride for each size");
  Array places = scalar(graph, start, ElementType::kI32);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    places = unsqueeze(places, -1) + cast(iota(graph, shape[axis], 0, strides[axis]), ElementType::kI32);
  return places;
}

// The dimensions from the outermost to the innermost, if these strides leave no gap.
std::optional<Shape> packed_order(const Sizes& shape, const Sizes& strides) {
  Shape order;
  Formula stride = 1;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) order.push_back(axis);
  }
  for (int64_t axis = 0; axis < std::ssize(shape) && shape.size() == strides.size(); ++axis) {
    if (strides[axis] != stride || std::ranges::count(order, axis) > 0) continue;
    order.insert(order.begin(), axis);
    stride = stride * shape[axis];
    axis = -1;
  }
  return order.size() == shape.size() ? std::optional(order) : std::nullopt;
}

Results as_strided(const OpCall& call) {
  const Symbols& symbols = call.graph().symbols;
  const Argument& described = call.operation().first();
  const Shape sizes = symbols.typical(described, "sizes"), strides = symbols.typical(described, "strides");
  const std::optional<Shape> in_pytorch =
      packed_order({sizes.begin(), sizes.end()}, {strides.begin(), strides.end()});
  if (!in_pytorch || symbols.read((*described.description)["storage_offset"]) != 0)
    refuse("is applied to a part of a tensor. Call .contiguous() or .clone() on that part first");
  if (product(call.sizes("size")) == 0) return filled(call.graph(), call.sizes("size"), 0, call.self().type);
  const Array x = permute(call.self(), *in_pytorch);
  const Formula count = product(x.shape), start = call.size("storage_offset", 0);
  const Sizes shape = call.sizes("size");
  if (const auto order = packed_order(shape, call.sizes("stride"));
      order && start == 0 && product(shape) == count) {
    Sizes lying;
    for (const int64_t axis : *order) lying.push_back(shape[axis]);
    return permute(reshape(x, lying), inverse_of(*order));
  }
  const Array places = strided_places(call.graph(), shape, call.sizes("stride"), start);
  Formula last = start;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    last = last + (shape[axis] - 1) * call.sizes("stride")[axis];
  check_indices(scalar(call.graph(), last, ElementType::kI64), 0, count);
  return take(reshape(x, {count}), 0, places);
}

Results unfold(const OpCall& call) {
  const Array x = with_an_axis(call.self());
  if (call.self().rank() == 0) return x;
  const int64_t axis = Array::checked_axis(call.integer("dimension"), x.rank());
  const Sizes windows = {call.result_size(axis), call.size("size")};
  return move_axis(take(x, axis, strided_places(call.graph(), windows, {call.size("step"), 1}, 0)), axis + 1,
                   -1);
}

Results diagonal(const OpCall& call) {
  const Array x = call.self();
  const bool is_last = call.name() == "linalg_diagonal";
  const int64_t rows = Array::checked_axis(call.integer("dim1", is_last ? -2 : 0), x.rank());
  const int64_t columns = Array::checked_axis(call.integer("dim2", is_last ? -1 : 1), x.rank());
  return diagonal_of(move_axis(move_axis(x, rows, -1), columns - (columns > rows ? 1 : 0), -1),
                     call.integer("offset", 0));
}

Results passed_on(const OpCall& call) {
  if (call.flag("train") && call.number("p") > 0)
    refuse("is random. Call .eval() on the model before exporting it");
  return convert(call.self(), call.type());
}

// PyTorch traces a size that varies as if it could not be 1.
Results squeezed(const OpCall& call) {
  const Array x = call.self();
  Shape axes = call.integers("dim");
  for (int64_t axis = 0; !call.has("dim") && axis < x.rank(); ++axis) axes.push_back(axis);
  for (const int64_t axis : axes) {
    if (x.rank() > 0 && !x.size(axis).constant())
      require(call.graph(), Formula::apply("!=", {x.size(axis), 1}),
              call.graph().user + " would drop another dimension");
  }
  return reshape(x, call.shape());
}

// A copy of the first argument, with "src" where the view would take it from.
template <Results (*kView)(const OpCall&)>
Results written_through(const OpCall& call) {
  const Array x = call.self();
  const Array numbers = kView(call.with_self(reshape(places(call.graph(), product(x.shape)), x.shape)))[0];
  return put(flattened(x), 0, numbers, call.tensor("src"));
}

Results resized(const OpCall& call) {
  const Array x = flattened(call.self());
  return pad(x, 0, 0, product(call.shape()) - x.size(0));
}

constexpr Lowering kViewOps[] = {
    {"alias real conj _conj detach dropout feature_dropout alpha_dropout feature_alpha_dropout "
     "native_dropout",
     passed_on, kReshaped},
    {"to type_as contiguous", passed_on, kUnlessCopied},
    {"clone _to_copy lift_fresh conj_physical _conj_physical positive resolve_conj resolve_neg", passed_on},
    {"view _unsafe_view view_as unsqueeze unflatten atleast_1d atleast_2d atleast_3d", reshaped, kReshaped},
    {"squeeze", squeezed, kReshaped},
    {"reshape reshape_as flatten ravel",
     [](const OpCall& call) -> Results { return reshape(call.self(), call.shape()); }, kUnlessCopied},
    {"expand expand_as broadcast_to",
     [](const OpCall& call) -> Results { return expand(call.self(), call.shape()); }, kAnyOtherView},
    {"permute numpy_T", permuted, kAnyOtherView},
    {"movedim moveaxis", moved, kAnyOtherView},
    {"t mT mH matrix_H", [](const OpCall& call) -> Results { return swap_axes(call.self(), -1, -2); },
     kAnyOtherView},
    {"transpose swapdims",
     [](const OpCall& call) -> Results {
       return swap_axes(call.self(), call.integer("dim0"), call.integer("dim1"));
     },
     kAnyOtherView},
    {"swapaxes",
     [](const OpCall& call) -> Results {
       return swap_axes(call.self(), call.integer("axis0"), call.integer("axis1"));
     },
     kAnyOtherView},
    {"slice narrow select", [](const OpCall& call) -> Results { return narrow(call.self(), range_of(call)); },
     kSliced},
    {"split split_with_sizes unsafe_split chunk unsafe_chunk tensor_split hsplit vsplit dsplit "
     "unsafe_split_with_sizes unbind",
     pieces, kAnyOtherView},
    {"as_strided", as_strided, kAnyOtherView},
    {"unfold", unfold, kAnyOtherView},
    {"diagonal linalg_diagonal", diagonal, kAnyOtherView},
    {"diagonal_scatter", written_through<diagonal>},
    {"as_strided_scatter", written_through<as_strided>},
    {"resize resize_as", resized, kReadOnly},
};

}  // namespace

Formula from_start(const Formula& index, const Formula& size) {
  return index + Formula::apply("<", {index, 0}) * size;
}

Range range_of(const OpCall& call) {
  const Array x = call.self();
  const int64_t axis = Array::checked_axis(call.integer("dim", 0), x.rank());
  const Formula& size = x.shape[axis];
  if (call.has("index")) return {axis, from_start(call.size("index"), size), 1};
  if (call.has("length")) return {axis, from_start(call.size("start"), size), call.size("length")};
  return slice_range(call, axis, size);
}

Lowerings view_ops() { return kViewOps; }

}  // namespace ingot::pt2
