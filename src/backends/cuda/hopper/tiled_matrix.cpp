#include "backends/cuda/hopper/tiled_matrix.h"

#include "backends/cuda/hopper/products.h"

namespace ingot::gpu::hopper {
namespace {

bool can_hold(const TileFormat& tiles, const Format& format) {
  if (tiles.groups == 0) return tiles.is_fp8() ? format.rounds_inputs_to_fp8() : format.bits() == 16;
  return format.is_integer() && !format.table && tiles.bits == format.bits() &&
         (tiles.offsets || !format.offsets) && tiles.groups * format.group >= kSlab;
}

}  // namespace

const TileFormat* tiles_for(const Packing& packing, double most_growth) {
  if (packing.columns > Launcher::kWidest) return nullptr;
  const Packing whole_groups{packing.format, Layout::kRows, 256, 1024};
  const TileFormat* smallest = nullptr;
  for (const TileFormat& tiles : kTileFormats) {
    const int64_t bytes =
        whole_groups.rows / kStripRows * whole_groups.columns / tiles.columns() * tiles.bytes();
    if (can_hold(tiles, packing.format) && (smallest == nullptr || tiles.bytes() < smallest->bytes()) &&
        static_cast<double>(bytes) <= (1 + most_growth) * static_cast<double>(whole_groups.bytes()))
      smallest = &tiles;
  }
  return smallest;
}

TiledMatrix::TiledMatrix(Launcher& launcher, const Packing& packing, const TileFormat& format)
    : SpecialMatrix(packing),
      launcher_(launcher),
      format_(format),
      padded_rows_(round_up(packing.rows, kStripRows)),
      slabs_(ceil_div(packing.columns, format.columns())) {
  buffer_ = launcher.device().allocate(longest_row().offset + kElementBytes);
  std::ranges::fill(launcher.device().stage(longest_row()), std::byte{0});
}

Weights TiledMatrix::weights(int64_t features) const {
  return {.tiles = pointer_to(tiles(0)),
          .factors = pointer_to(factors(0)),
          .longest_row = pointer_to(longest_row()),
          .features = static_cast<int>(features),
          .strips = static_cast<int>(ceil_div(features, kStripRows)),
          .slabs = static_cast<int>(slabs_)};
}

// The shader knows the formats, and the kernel the tiles.
void TiledMatrix::take(Planner& planner, const Part& part, Region spare) {
  const int64_t columns = part.packing.padded_columns(), count = part.packing.rows * columns;
  const Region levels = spare.part(0, count * kElementBytes);
  const Region grids = spare.part(levels.size, count / 16 * 2 * kElementBytes);
  INGOT_ASSERT(levels.size + grids.size <= spare.size);
  planner.launch_over(count / 4, {.shader = "unpack",
                                  .constants = weight_constants(part.packing),
                                  .parameters = {count / 4},
                                  .reads = {part.codes(), part.scales(), part.offsets()},
                                  .writes = {levels, grids}});
  launcher_.launch(
      planner,
      {.module = format_.name, .kernel = "pack", .grid = {ceil_div(part.packing.rows, kStripRows), 1, 1}},
      Repacking{.levels = pointer_to(levels),
                .grids = pointer_to(grids),
                .rows = static_cast<int>(part.packing.rows),
                .columns = static_cast<int>(columns),
                .slabs = static_cast<int>(slabs_),
                .tiles = pointer_to(tiles(part.first_row)),
                .factors = pointer_to(factors(part.first_row)),
                .longest_row = pointer_to(longest_row())});
}

void TiledMatrix::multiply(Planner& planner, const gpu::Product& product) const {
  plan_product(launcher_, planner, *this, product, {});
}

// Experts get very unequal shares, so a tile is a little wider than the average.
int64_t TiledMatrix::expert_tile_rows(int64_t rows) const {
  return std::clamp<int64_t>(std::bit_ceil<uint32_t>(rows * 5 / 4), 16, 128);
}

void TiledMatrix::embed(Planner& planner, const Step& step) const {
  const Tensor& y = step.outputs[0];
  launcher_.launch(planner, {.module = format_.name, .kernel = "embed", .grid = {y.rows(), 1, 1}},
                   Embedding{weights(packing().rows), pointer_to<int>(step.inputs[0].region),
                             in_rows(y.region, y.width())});
}

}  // namespace ingot::gpu::hopper
