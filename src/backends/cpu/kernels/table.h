#pragma once

#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/delta.h"
#include "backends/cpu/kernels/dense.h"
#include "backends/cpu/kernels/pool.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/winograd.h"

namespace ingot::cpu {
namespace {

// At compile time, since no code of this unit may run before the processor has been asked about it.
template <typename Dot, typename OwnUnits = Units<>>
consteval Kernels make_kernels(const char* variant, const char* title) {
  return {.variant = variant,
          .title = title,
          .float_tile_rows = kFloatTileRows,
          .has_shorts = OwnUnits::kHasShorts,
          .has_tiles = OwnUnits::kHasTiles,
          .has_split_tiles = OwnUnits::kHasSplitTiles,
          .stage_row = stage_row<OwnUnits>,
          .stage_tile = stage_tile<OwnUnits>,
          .multiply = multiply<Dot>,
          .multiply_band = multiply_band<OwnUnits>,
          .multiply_stripes = multiply_stripes<Dot>,
          .multiply_dense = multiply_dense,
          .finish_row = finish_row,
          .winograd_in = winograd_in,
          .winograd_out = winograd_out,
          .pool = pool,
          .depthwise = depthwise,
          .remember = remember,
          .attend = attend,
          .delta = delta,
          .normalize = normalize,
          .rotate = rotate,
          .unary = unary,
          .gated = gated,
          .exponentiate = exponentiate,
          .binary = binary,
          .fake_quantize = fake_quantize,
          .add_scaled = add_scaled,
          .add_product = add_product,
          .dot = dot,
          .stream = stream};
}

}  // namespace
}  // namespace ingot::cpu
