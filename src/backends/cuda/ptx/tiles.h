// Cooperative matrices, as a warp holds them for mma.sync. Lane 4g + t has pairs of neighbours:
//
//   left    row g or g + 8, columns from 2t or 2t + 8; the row changes first
//   right   rows from 2t or 2t + 8, column g or g + 8; the row changes first
//   sums    as the left
#pragma once

#include "backends/cuda/ptx/memory.h"

namespace ingot::ptx {

// Where a tile lies.
struct TilePlace {
  Pointer corner;
  bool by_column = false;
  Word stride;  // in units of what `corner` points to
};

class Tiles {
 public:
  Tiles(Writer& writer, Arithmetic& arithmetic, Memory& memory)
      : writer_(writer), arithmetic_(arithmetic), memory_(memory) {}

  Words load(const Type& tile, const TilePlace& place);
  void store(const TilePlace& place, const Words& sums);
  Words multiply_add(const Words& left, const Words& right, const Words& sums);

 private:
  Word lane_bits(int first, int count, uint32_t factor = 1);
  Pointer element(const TilePlace& place, Word line, Word within, uint32_t element_bytes) const;
  Pointer pair(const TilePlace& place, uint32_t index, uint32_t element_bytes, uint32_t second = 0);

  Writer& writer_;
  Arithmetic& arithmetic_;
  Memory& memory_;
};

}  // namespace ingot::ptx
