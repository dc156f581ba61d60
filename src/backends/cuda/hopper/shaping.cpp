#include "backends/cuda/hopper/shaping.h"

namespace ingot::gpu::hopper {
namespace {

int parts(int64_t whole, int64_t part) { return static_cast<int>(ceil_div(whole, part)); }

Schedule schedule_for(const ProductShape& shape, int place_blocks, const Product& product, int units) {
  const int tiles = parts(product.weights.strips, int64_t{shape.strips} * place_blocks) *
                    parts(product.tokens, shape.tokens);
  const int steps = parts(product.weights.slabs, shape.stage_slabs);
  const int places = units * shape.unit_blocks / place_blocks, left = tiles % places;
  // Beyond this, adding the shares up takes longer than making them.
  constexpr int kMostSharersOfATile = 8;
  int sharers = std::min({places, left * kMostSharersOfATile, left * steps});
  // Pieces that stay within one tile hand over once, which is worth a few idle places.
  if (left > 0 && sharers % left <= sharers / 16) sharers -= sharers % left;
  if (left == 0 || product.routes.experts != nullptr ||
      (left * steps / sharers) + (shape.sharing_slabs / shape.stage_slabs) >= steps)
    return {place_blocks, std::min(tiles, places), tiles, steps};
  return {place_blocks, tiles > places ? places : sharers, tiles, steps, left, sharers};
}

// Of the busiest place.
double cost_of(const ProductShape& shape, const Schedule& schedule) {
  const int shared =
      schedule.sharers > 0 ? parts(int64_t{schedule.shared_tiles} * schedule.steps, schedule.sharers) : 0;
  const int steps =
      shared + (parts(schedule.tiles - schedule.shared_tiles, schedule.places) * schedule.steps);
  const int slabs = (steps * shape.stage_slabs) + (schedule.sharers > 0 ? shape.sharing_slabs : 0);
  // Taking a weight in costs about as much as multiplying it by 96 tokens. A pair spares the cache.
  return static_cast<double>(slabs) * shape.strips * (shape.tokens + 96) *
         (schedule.place_blocks > 1 ? 0.95 : 1);
}

}  // namespace

// Few tokens take the narrowest tile that holds them. Many are bound by arithmetic, and take the tile that
// keeps the most units busy with the least padding.
KernelLaunch shape_matmul(const TileFormat& format, Product& product, int units) {
  const auto shapes = matmul_shapes(format);
  const bool is_routed = product.routes.experts != nullptr;
  const int tokens = is_routed ? product.routes.tile_rows : product.tokens;
  // The widest tile is slow to activate all its sums, and few slabs do not make up for that.
  const bool ends_slowly = product.curve.a != 0 && !product.gated && product.weights.slabs < 32;
  size_t best = 0;
  double least = INFINITY;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const ProductShape& shape = shapes[index];
    const bool is_narrow = shape.unit_blocks > 1;
    if (is_narrow ? tokens > shape.tokens : is_routed && shape.tokens > tokens) continue;
    if (ends_slowly && &shape == &shapes.back()) continue;
    for (int blocks = 1; blocks <= (is_narrow ? 1 : 2); ++blocks) {
      const Schedule schedule = schedule_for(shape, blocks, product, units);
      if (const double cost = cost_of(shape, schedule); cost < least) {
        least = cost;
        best = index;
        product.schedule = schedule;
      }
    }
    if (is_narrow) break;
  }
  const Schedule& schedule = product.schedule;
  return {.module = format.name,
          .kernel = str("matmul_{}", best),
          .grid = {int64_t{schedule.places} * schedule.place_blocks, 1, 1},
          .block = {.cluster = schedule.place_blocks}};
}

KernelLaunch shape_matvec(const TileFormat& format, Product& product, int units) {
  const auto shapes = matvec_shapes(format);
  const auto* shape =
      std::ranges::find_if(shapes, [&](const ProductShape& each) { return each.tokens >= product.tokens; });
  const int rounds = parts(product.weights.strips, shape->strips);
  return {.module = format.name,
          .kernel = str("matvec_{}", shape - shapes.data()),
          .grid = {parts(rounds, parts(rounds, int64_t{units} * shape->unit_blocks)), 1, 1}};
}

KernelLaunch shape_lone_row(const TileFormat& format, Product& product, int units) {
  constexpr int kMostStages = 8;
  const Weights& weights = product.weights;
  const int rows = product.tokens / product.routes.summed, summed = product.routes.summed;
  product.splits = std::clamp(parts(int64_t{weights.slabs} * format.columns(), kSegment), summed > 1 ? 1 : 2,
                              kMostRowWarps / summed);  // it takes two warps to end the strips
  const int span = parts(weights.slabs, product.splits);
  product.chunk_slabs = std::min(format.chunk_slabs(), span);

  const int warps = product.splits * summed, unit_blocks = std::max(kMostRowWarps / warps, 1);
  const int rounds =
      std::min(parts(int64_t{weights.strips} * rows, int64_t{units} * unit_blocks), kMostRounds);
  const auto bytes = [&] {
    return warps *
           RowMemory(product.stages * product.chunk_slabs * format.bytes(), span * format.columns()).bytes;
  };
  product.stages = std::min(rounds * parts(span, product.chunk_slabs), kMostStages);
  const int room = kUnitSharedBytes / unit_blocks - 2 * kSystemSharedBytes;
  while (product.stages > 1 && bytes() > room) --product.stages;
  return {.module = format.name,
          .kernel = "lone_row",
          .grid = {parts(weights.strips, rounds), rows, 1},
          .block = {.threads = warps * kWarp, .shared_bytes = bytes()}};
}

}  // namespace ingot::gpu::hopper
