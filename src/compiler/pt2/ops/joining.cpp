// Ops that join, repeat, pad or reorder tensors.
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/host.h"
#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {
namespace {

Results joined(const OpCall& call) {
  const int64_t axis = call.integer("dim", 0);
  std::vector<Array> parts;
  for (const Array& part : call.tensors("tensors")) {
    parts.push_back(cast(call.name() == "stack" ? unsqueeze(part, axis) : part, call.type()));
  }
  return concat(parts, axis);
}

// hstack and its relatives, which first give each part enough dimensions.
Results stacked_along(const OpCall& call) {
  Arrays parts;
  for (const Array& given : call.tensors("tensors")) {
    Array part = with_an_axis(cast(given, call.type()));
    if (part.rank() == 1 && call.name() != "hstack")
      part = unsqueeze(part, call.name() == "column_stack" ? 1 : 0);
    parts.push_back(part.rank() == 2 && call.name() == "dstack" ? unsqueeze(part, 2) : part);
  }
  return concat(parts, call.name() == "dstack"                               ? 2
                       : call.name() == "vstack" || call.shape().size() == 1 ? 0
                                                                             : 1);
}

Results block_diagonal(const OpCall& call) {
  Arrays rows;
  Formula left;
  for (const Array& given : call.tensors("tensors")) {
    const Array block = cast(given.rank() < 2 ? unsqueeze(flattened(given), 0) : given, call.type());
    rows.push_back(pad(block, 1, left, call.result_size(1) - left - block.size(1)));
    left = left + block.size(1);
  }
  return concat(rows, 0);
}

Results chunk_and_join(const OpCall& call) {
  const Formula chunks = call.size("num_chunks");
  const int64_t axis = std::ssize(call.shape()) - 2;
  Arrays parts;
  for (const Array& x : call.tensors("tensors")) {
    const Array whole =
        pad(x, axis, 0, floor_divide(x.size(axis) + chunks - 1, chunks) * chunks - x.size(axis));
    const Formula rest = product(std::span(whole.shape).subspan(axis));
    parts.push_back(reshape(whole, with_size(call.shape(), -1, floor_divide(rest, chunks))));
  }
  return concat(parts, -1);
}

// [every choice of one element from each vector, the vectors]
Array all_choices(Arrays vectors) {
  Sizes shape;
  for (const Array& x : vectors) shape.push_back(x.size(0));
  for (int64_t axis = 0; axis < std::ssize(vectors); ++axis)
    vectors[axis] =
        reshape(expand(along_axis(vectors[axis], axis, std::ssize(shape)), shape), {product(shape), 1});
  return concat(vectors, 1);
}

Results combinations(const OpCall& call) {
  const int64_t length = loop_length(call.size("r", 2), "r");
  const Array choices = all_choices(Arrays(length, places(call.graph(), call.self().size(0))));
  const Array rises = narrow(choices, {1, 1, length - 1}) - narrow(choices, {1, 0, length - 1});
  const Array is_ordered = equal(sum(less(rises, call.flag("with_replacement") ? 0 : 1), {1}), 0);
  return take(call.self(), 0, take(choices, 0, true_places(flattened(is_ordered), call.result_size(0))));
}

Results rotated(const OpCall& call) {
  const Shape axes = call.per_axis("dims", 2, {0, 1});
  const int64_t turns = (call.integer("k", 1) % 4 + 4) % 4;
  Array x = call.self();
  if (turns == 1 || turns == 2) x = flip(x, axes[1]);
  if (turns >= 2) x = flip(x, axes[0]);
  Shape order = all_axes(x);
  if (turns % 2 == 1)
    std::swap(order[Array::checked_axis(axes[0], x.rank())], order[Array::checked_axis(axes[1], x.rank())]);
  return permute(x, order);
}

Results channel_shuffle(const OpCall& call) {
  const Array x = call.self();
  const Formula groups = call.size("groups");
  return move_axis(reshape(x, {x.size(0), groups, floor_divide(x.size(1), groups),
                               product(std::span(x.shape).subspan(2))}),
                   1, 2);
}

Array rolled(const Array& x, int64_t axis, const Formula& amount) {
  const Formula& size = x.size(axis);
  const Formula shift = Formula::apply("%", {amount, size});
  return concat({narrow(x, {axis, size - shift, shift}), narrow(x, {axis, 0, size - shift})}, axis);
}

Results centred_frequencies(const OpCall& call) {
  Array x = call.self();
  for (const int64_t axis : call.axes())
    x = rolled(x, axis, floor_divide(x.size(axis) + (call.name() == "fft_fftshift" ? 0 : 1), 2));
  return x;
}

Results repeat(const OpCall& call) {
  const Array x = call.self();
  Sizes counts = call.sizes(call.has("repeats") ? "repeats" : "dims"), sizes = x.shape;
  const size_t rank = std::max(counts.size(), sizes.size());
  counts.insert(counts.begin(), rank - counts.size(), 1);
  sizes.insert(sizes.begin(), rank - sizes.size(), 1);
  Sizes apart, repeated;
  for (size_t axis = 0; axis < rank; ++axis) {
    apart.insert(apart.end(), {1, sizes[axis]});
    repeated.insert(repeated.end(), {counts[axis], sizes[axis]});
  }
  return reshape(expand(reshape(x, apart), repeated), call.shape());
}

// Without "self", it repeats the places.
Results repeated_unevenly(const OpCall& call) {
  Array counts = flattened(call.tensor("repeats"));
  Array x = call.has("self") ? call.self() : places(call.graph(), counts.size(0));
  if (!call.has("dim")) x = flattened(x);
  const int64_t axis = call.integer("dim", 0);
  counts = expand(counts, {x.size(axis)});
  require(at_most(0, counts), "a count of repeats is negative. Check the inputs");
  const Formula length = read_number(total(counts), call.result_size(axis));
  return take(x, axis, search_sorted(as_int32(cumulate(counts, 0)), places(call.graph(), length), true));
}

Results repeat_interleave(const OpCall& call) {
  if (call.operation()["repeats"].kind == Argument::kTensor) return repeated_unevenly(call);
  Array x = call.self();
  if (!call.has("dim")) x = reshape(x, {product(x.shape)});
  const int64_t inner = Array::checked_axis(call.integer("dim", 0), x.rank()) + 1;
  x = unsqueeze(x, inner);
  return reshape(expand(x, with_size(x.shape, inner, call.size("repeats"))), call.shape());
}

Array pad_from_itself(const Array& x, int64_t axis, const Formula& before, const Formula& after,
                      std::string_view mode) {
  const Formula& size = x.size(axis);
  const Array places = cast(iota(*x.graph, before + size + after, 0 - before), ElementType::kI32);
  const Array last = scalar(*x.graph, size - 1, ElementType::kI32);
  const auto magnitude = [](const Array& value) { return maximum(value, 0 - value); };
  if (mode == "reflect") return take(x, axis, last - magnitude(last - magnitude(places)));
  if (mode == "replicate") return take(x, axis, clamp(places, 0, last));
  if (mode != "circular") refuse("the mode '{:.20}' is unknown", mode);
  // Unlike the others, it wraps what is left after negative amounts have cut.
  const Formula skipped = larger(0 - before, 0), kept = size - skipped - larger(0 - after, 0);
  const Array from_first = iota(*x.graph, before + size + after, 0 - larger(before, 0));
  return take(narrow(x, {axis, skipped, kept}), axis,
              binary(Arithmetic::kRemainder, from_first, scalar(*x.graph, kept, ElementType::kI64)));
}

Results padded(const OpCall& call, std::string_view mode) {
  Array x = call.self();
  const Sizes amounts = call.sizes(call.has("pad") ? "pad" : "padding");
  for (int64_t pair = 0; pair < std::ssize(amounts) / 2; ++pair) {
    const Formula &before = amounts[2 * pair], &after = amounts[2 * pair + 1];
    if (before == 0 && after == 0) continue;
    x = mode == "constant" ? pad(x, -1 - pair, before, after, call.number("value", 0))
                           : pad_from_itself(x, -1 - pair, before, after, mode);
  }
  return x;
}

Results flipped(const OpCall& call) {
  Array x = with_an_axis(call.self());
  for (const int64_t axis : call.integers("dims")) x = flip(x, axis);
  return x;
}

Results roll(const OpCall& call) {
  Array x = call.self();
  const Sizes shifts = call.sizes("shifts");
  if (call.integers("dims").empty()) x = reshape(x, {product(x.shape)});
  const Shape axes = call.per_axis("dims", std::ssize(shifts), {0});
  for (size_t index = 0; index < axes.size(); ++index) x = rolled(x, axes[index], shifts[index]);
  return x;
}

Results pixel_shuffle(const OpCall& call) {
  const bool spreads = call.name() == "pixel_shuffle";
  const Array x = call.self();
  const Formula factor = call.size(spreads ? "upscale_factor" : "downscale_factor");
  const Sizes fine = spreads ? call.shape() : x.shape, coarse = spreads ? x.shape : call.shape();
  if (fine.size() < 3 || coarse.size() != fine.size()) refuse("expected an image");
  const Formula planes = product(std::span(fine).first(fine.size() - 2));
  const Formula &height = coarse[coarse.size() - 2], &width = coarse.back();
  return spreads ? permute(reshape(x, {planes, factor, factor, height, width}), {0, 3, 1, 4, 2})
                 : permute(reshape(x, {planes, height, factor, width, factor}), {0, 2, 4, 1, 3});
}

Results meshgrid(const OpCall& call) {
  std::vector<Array> grids = call.tensors("tensors");
  for (size_t index = 0; index < grids.size(); ++index) {
    const bool is_swapped = call.text("indexing") == "xy" && index < 2 && grids.size() > 1;
    const auto axis = static_cast<int64_t>(is_swapped ? 1 - index : index);
    const Sizes alone = with_size(Sizes(grids.size(), 1), axis, product(grids[index].shape));
    grids[index] = expand(reshape(grids[index], alone), call.shape(index));
  }
  return grids;
}

Results broadcast_tensors(const OpCall& call) {
  std::vector<Array> all = call.tensors("tensors");
  for (Array& x : all) x = expand(x, call.shape());
  return all;
}

constexpr Lowering kJoiningOps[] = {
    {"cat concat concatenate stack", joined},
    {"repeat tile", repeat},
    {"repeat_interleave", repeat_interleave},
    {"pad constant_pad_nd", [](const OpCall& call) { return padded(call, call.text("mode", "constant")); }},
    {"reflection_pad1d reflection_pad2d reflection_pad3d",
     [](const OpCall& call) { return padded(call, "reflect"); }},
    {"replication_pad1d replication_pad2d replication_pad3d",
     [](const OpCall& call) { return padded(call, "replicate"); }},
    {"flip", flipped},
    {"fliplr", of<[](A x) { return flip(x, 1); }>},
    {"flipud", of<[](A x) { return flip(x, 0); }>},
    {"rot90", rotated},
    {"roll", roll},
    {"fft_fftshift fft_ifftshift", centred_frequencies},
    {"channel_shuffle native_channel_shuffle", channel_shuffle},
    {"hstack vstack dstack column_stack", stacked_along},
    {"block_diag", block_diagonal},
    {"_chunk_cat", chunk_and_join},
    {"cartesian_prod", of<[](C call) { return all_choices(call.tensors("tensors")); }>},
    {"combinations", combinations},
    {"pixel_shuffle pixel_unshuffle", pixel_shuffle},
    {"meshgrid", meshgrid},
    {"broadcast_tensors", broadcast_tensors},
};

}  // namespace

Lowerings joining_ops() { return kJoiningOps; }

}  // namespace ingot::pt2
