#include "backends/cuda/ptx/tiles.h"

#include "base/error.h"

namespace ingot::ptx {

// Those bits of the lane's number, times the factor.
Word Tiles::lane_bits(int first, int count, uint32_t factor) {
  return writer_.compute(
      str("mov.u32 %t, %tid.x; shr.u32 %t, %t, {}; and.b32 %t, %t, {}; mul.lo.u32 $0, %t, {}", first,
          (1 << count) - 1, factor));
}

// A line is a row, or a column if the tile lies by column.
Pointer Tiles::element(const TilePlace& place, Word line, Word within, uint32_t element_bytes) const {
  Pointer pointer = place.corner;
  pointer.terms.push_back({arithmetic_.apply(spv::OpIMul, {line, place.stride}), pointer.type->bytes});
  pointer.terms.push_back({within, element_bytes});
  return pointer;
}

// The first or second element of one of the lane's four pairs, in the order of a left tile.
Pointer Tiles::pair(const TilePlace& place, uint32_t index, uint32_t element_bytes, uint32_t second) {
  const Word row = arithmetic_.apply(spv::OpIAdd, {lane_bits(2, 3), Word::constant(index % 2 * 8)});
  const Word column = lane_bits(0, 2, 2);
  const uint32_t further = index / 2 * 8 + second;
  if (place.by_column)
    return element(place, arithmetic_.apply(spv::OpIAdd, {column, Word::constant(further)}), row,
                   element_bytes);
  Pointer pointer = element(place, row, column, element_bytes);
  pointer.offset += further * element_bytes;
  return pointer;
}

Words Tiles::load(const Type& tile, const TilePlace& place) {
  const bool is_right = tile.use == spv::CooperativeMatrixUseMatrixBKHR;
  INGOT_ASSERT(!tile.is_half ||
               (is_right ? place.corner.space == Pointer::Space::kShared : !place.by_column));
  if (tile.is_half && place.corner.space == Pointer::Space::kShared) {
    // Each lane names one line of one of the four quarters.
    const Word line = place.by_column ? arithmetic_.apply(spv::OpIAdd, {lane_bits(0, 3), lane_bits(4, 1, 8)})
                                      : lane_bits(0, 4);
    const Pointer from = element(place, line, lane_bits(place.by_column ? 3 : 4, 1, 8), 2);
    return writer_.emit(str("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{$0, $1, $2, $3}}, {}",
                            is_right && !place.by_column ? ".trans" : "", memory_.address(from).second));
  }
  const uint32_t loads = !tile.is_half && place.by_column ? 2 : 1;  // for a pair
  const char* code = tile.is_half || place.by_column ? "b32 $0" : "v2.b32 {$0, $1}";
  Words words;
  for (uint32_t index = 0; index < 4 * loads; ++index) {
    const auto [space, from] =
        memory_.address(pair(place, index / loads, tile.is_half ? 2 : 4, index % loads));
    for (const Word& word : writer_.emit(str("ld.{}.{}, {}", space, code, from))) words.push_back(word);
  }
  return words;
}

void Tiles::store(const TilePlace& place, const Words& sums) {
  INGOT_ASSERT(sums.size() == 8);
  for (uint32_t i = 0; i < 8; i += place.by_column ? 1 : 2) {
    const auto [space, to] = memory_.address(pair(place, i / 2, 4, i % 2));
    if (place.by_column) {
      writer_.emit(str("st.{}.b32 {}, #0", space, to), {sums[i]});
    } else {
      writer_.emit(str("st.{}.v2.b32 {}, {{#0, #1}}", space, to), {sums[i], sums[i + 1]});
    }
  }
}

Words Tiles::multiply_add(const Words& left, const Words& right, const Words& sums) {
  Words results;
  for (int half = 0; half < 2; ++half) {
    Words operands = left;
    operands.insert(operands.end(), right.begin() + 2 * half, right.begin() + 2 * half + 2);
    operands.insert(operands.end(), sums.begin() + 4 * half, sums.begin() + 4 * half + 4);
    const Words made = writer_.emit(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {$0, $1, $2, $3}, {#0, #1, #2, #3}, {#4, #5}, "
        "{#6, #7, #8, #9}",
        operands);
    results.insert(results.end(), made.begin(), made.end());
  }
  return results;
}

}  // namespace ingot::ptx
