// Moves rows between layouts, without loss, and turns them back into floats.
#pragma once

#include <span>
#include <vector>

#include "quant/format.h"

namespace ingot {

// One row on its own, in the order of Layout::kRows.
struct PackedRow {
  explicit PackedRow(const Packing& packing);

  std::vector<std::byte> codes;
  std::vector<std::byte> scales;
  std::vector<std::byte> offsets;
};

// Of one group: weight = level * scale + offset
struct Grid {
  float scale = 0;
  float offset = 0;
};

float get_scale(const std::byte* from, ScaleType type);
Grid get_grid(const PackedRow& row, const Format& format, int64_t group);
// Rounds to the format's type of scales: to nearest, but up for E8M0. Not for a format with factors.
void put_grid(Grid grid, const Format& format, int64_t group, PackedRow& row);

// The grids of a super-block, in a format with factors: each is `shared`, times the group's own two.
struct Factors {
  Grid shared;
  // Signed bytes without offsets. With them both are unsigned: bytes for groups of 32, and four bits for 16.
  std::array<int, 16> scales{};
  std::array<int, 16> offsets{};
};
void put_factors(const Factors& factors, const Format& format, int64_t super_block, PackedRow& row);

void get_row(const PackedMatrix& matrix, int64_t row, PackedRow& into);
void put_row(const PackedRow& from, const Packing& packing, int64_t row, std::byte* data);

// Writes the first values.size() columns.
void decode_row(const PackedRow& row, Format format, std::span<float> values);

// A bound on the scaled levels and on the offsets of some rows, in a quantized format.
float bound_on_weights(const PackedMatrix& matrix, int64_t first_row, int64_t rows);

enum class Plane : uint8_t { kCodes, kScales, kOffsets };
int64_t plane_row_bytes(const Packing& packing, Plane plane);
// Where its first unit in that plane lies.
const std::byte* row_start(const PackedMatrix& matrix, Plane plane, int64_t row);
// Fills `to` with whole rows of one plane, from `first_row` on, in the order of Layout::kRows.
void gather_rows(const PackedMatrix& from, Plane plane, int64_t first_row, std::span<std::byte> to);

// Fills `data` with the same matrix in another layout. Uses all cores.
void repack(const PackedMatrix& from, Layout layout, std::byte* data);

}  // namespace ingot
