#include "compiler/pt2/arrays/slicing.h"

#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/integers.h"

namespace ingot::pt2 {
namespace {

// [outer, the axis, inner]
Sizes around(const Sizes& shape, int64_t axis) {
  axis = Array::checked_axis(axis, std::ssize(shape));
  return {product(std::span(shape).first(axis)), shape[axis], product(std::span(shape).subspan(axis + 1))};
}

Sizes with_sizes(Sizes shape, int64_t axis, const Sizes& sizes) {
  shape.insert(shape.erase(shape.begin() + axis), sizes.begin(), sizes.end());
  return shape;
}

Array gather(const Array& x, const Array& indices) {
  const Sizes shape = with_size(x.shape, 1, indices.size(1));
  return whole(*x.graph, x.graph->emit(node_of(op::Gather{}, {dense(x), dense(indices)}), shape), x.type);
}

Array scatter(const Array& x, int64_t axis, const Array& indices, const Array& updates,
              const op::Scatter& how) {
  Graph& graph = *x.graph;
  if (product(indices.shape) == 0) return x;
  const Array rows = reshape(x, around(x.shape, axis));
  const Array written = reshape(cast(updates, x.type), with_size(rows.shape, 1, indices.size(1)));
  const auto emit = [&](const Array& into, const Array& from) {
    const Node node = node_of(how, {dense(into), dense(indices), dense(from)});
    return reshape(whole(graph, graph.emit(node, rows.shape), into.type), x.shape);
  };
  if (x.is_real()) return emit(rows, written);
  if (how.accumulate && x.type == ElementType::kI64) {
    // The same work on the sizes, as floats, bounds every step of it.
    const bool grows = how.arithmetic == Arithmetic::kAdd || how.arithmetic == Arithmetic::kMultiply;
    if (!grows) return emit(within_32_bits(rows, "an extreme"), within_32_bits(written, "an extreme"));
    const Array sizes = emit(math(MathFunction::kAbs, rows), math(MathFunction::kAbs, written));
    require(less(sizes, 2e9),
            "a sum or a product may need over 32 bits, and Ingot has those for it. Use smaller numbers");
  }
  const Array low = emit(low_words(rows), low_words(written));
  if (how.accumulate || !(rows.is_wide() || written.is_wide())) return cast(low, x.type);
  return from_words(low, emit(high_words(rows), high_words(written)));
}

}  // namespace

Array narrow(const Array& x, const Range& range) {
  const Formula& size = x.size(range.axis);
  if (range.start == 0 && range.step == 1 && range.count == size) return x;
  if (const Array least = unexpanded(x); least.size(range.axis) != size)
    return expand(least, with_size(x.shape, range.axis, range.count));
  return map_axis(x, range.axis, range.count, [&](ValueId id, int64_t axis, const Sizes& shape) {
    return x.graph->emit(node_of(op::Narrow{.axis = axis, .step = range.step}, {id}), shape,
                         {{"start", range.start}, {"count", range.count}});
  });
}

Array select(const Array& x, int64_t axis, const Formula& index) {
  return squeeze(narrow(x, {axis, index, 1}), axis);
}

Array flip(const Array& x, int64_t axis) {
  return x.size(axis) == 1 ? x : narrow(x, {axis, x.size(axis) - 1, x.size(axis), -1});
}

Array overwrite(Array x, const Range& range, const Array& part) {
  const int64_t axis = Array::checked_axis(range.axis, x.rank());
  Array written = expand(cast(part, x.type), with_size(x.shape, axis, range.count));
  if (range.start == 0 && range.step == 1 && range.count == x.shape[axis]) return written;
  if (range.count == 0) return x;
  const Shape order = memory_order(x), back = inverse_of(order);
  const Array lying = permute(x, order);
  const op::Overwrite options{.axis = back[axis], .step = range.step};
  const ValueId id = x.graph->emit(node_of(options, {dense(lying), dense(permute(written, order))}),
                                   lying.shape, {{"start", range.start}});
  return permute(whole(*x.graph, id, x.type), back);
}

Array concat(std::vector<Array> parts, int64_t axis) {
  if (parts.empty()) refuse("expected at least one tensor");
  const Array first = parts[0];
  const auto is_empty = [](const Array& part) { return product(part.shape) == 0; };
  if (std::ranges::all_of(parts, is_empty)) {
    axis = Array::checked_axis(axis, first.rank());
    Formula length;
    for (const Array& part : parts) length = length + (part.rank() == first.rank() ? part.shape[axis] : 0);
    return filled(*first.graph, with_size(first.shape, axis, length), 0, first.type);
  }
  std::erase_if(parts, is_empty);
  if (parts.size() == 1) return parts[0];
  for (const Array& part : parts) {
    if (part.rank() != parts[0].rank())
      refuse("{} cannot be joined to {}", to_string(part.shape), to_string(parts[0].shape));
  }

  Graph& graph = *first.graph;
  Array leader = *std::ranges::max_element(parts, {}, [&](const Array& part) {
    return product(graph.shape(part.id)).evaluate(graph.symbols.example);
  });
  axis = Array::checked_axis(axis, leader.rank());
  const Shape order = memory_order(leader), back = inverse_of(order);
  Node node = node_of(op::Concat{back[axis]});
  Formula total;
  for (const Array& part : parts) {
    node.inputs.push_back(dense(permute(part, order)));
    total = total + part.shape[axis];
  }
  const Sizes shape = with_size(graph.shape(node.inputs[0]), back[axis], total);
  return permute(whole(graph, graph.emit(std::move(node), shape), leader.type), back);
}

Array pad(const Array& x, int64_t axis, const Formula& before, const Formula& after, double value) {
  const auto border = [&](const Formula& size) {
    return filled(*x.graph, with_size(x.shape, axis, larger(size, 0)), value, x.type);
  };
  const Formula skipped = larger(0 - before, 0), count = x.size(axis) - skipped - larger(0 - after, 0);
  if (product(x.shape) == 0 || count.constant().value_or(1) <= 0)
    return border(before + x.size(axis) + after);
  const Array kept = narrow(x, {axis, skipped, count});
  return concat({border(before), kept, border(after)}, axis);
}

Array take(Array x, int64_t axis, const Array& indices) {
  axis = Array::checked_axis(axis, x.rank());
  const Array least = unexpanded(indices);
  const Formula count = product(least.shape);
  const Shape order = memory_order(x), back = inverse_of(order);
  const Array lying = permute(x, order);
  const Array rows = gather(reshape(lying, around(lying.shape, back[axis])), reshape(least, {1, count, 1}));
  const Array taken = permute(reshape(rows, with_size(lying.shape, back[axis], count)), back);
  return expand(reshape(taken, with_sizes(x.shape, axis, least.shape)),
                with_sizes(x.shape, axis, indices.shape));
}

Array put(const Array& x, int64_t axis, const Array& indices, const Array& updates, const op::Scatter& how) {
  axis = Array::checked_axis(axis, x.rank());
  return scatter(x, axis, reshape(indices, {1, product(indices.shape), 1}),
                 expand(updates, with_sizes(x.shape, axis, indices.shape)), how);
}

Array take_along(const Array& x, int64_t axis, const Array& indices) {
  const Array places = unexpanded(reshape(indices, around(indices.shape, axis)));
  const Array rows = gather(reshape(x, around(x.shape, axis)), places);
  return reshape(expand(rows, around(indices.shape, axis)), indices.shape);
}

Array put_along(const Array& x, int64_t axis, const Array& indices, const Array& updates,
                const op::Scatter& how) {
  return scatter(x, axis, reshape(indices, around(indices.shape, axis)), expand(updates, indices.shape), how);
}

}  // namespace ingot::pt2
