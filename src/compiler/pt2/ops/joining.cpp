// Ops that join, repeat, pad or reorder tensors.
#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/slicing.h"
#include "compiler/pt2/ops/lowerings.h"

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

Results repeat_interleave(const OpCall& call) {
  if (call.operation()["repeats"].kind == Argument::kTensor)
    refuse(
        "takes its counts from a tensor, so that the size of its result depends on the data. Give it a "
        "number");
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
  Array x = call.self();
  for (const int64_t axis : call.integers("dims")) x = flip(x, axis);
  return x;
}

Results roll(const OpCall& call) {
  Array x = call.self();
  const Sizes shifts = call.sizes("shifts");
  if (call.integers("dims").empty()) x = reshape(x, {product(x.shape)});
  const Shape axes = call.per_axis("dims", std::ssize(shifts), {0});
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t axis = axes[index];
    const Formula size = x.size(axis), shift = Formula::apply("%", {shifts[index], size});
    x = concat({narrow(x, {axis, size - shift, shift}), narrow(x, {axis, 0, size - shift})}, axis);
  }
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
    {"roll", roll},
    {"pixel_shuffle pixel_unshuffle", pixel_shuffle},
    {"meshgrid", meshgrid},
    {"broadcast_tensors", broadcast_tensors},
};

}  // namespace

Lowerings joining_ops() { return kJoiningOps; }

}  // namespace ingot::pt2
