// A weight matrix has a format (its numbers) and a layout (their order). docs/file-format.md draws both.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/numeric.h"

namespace ingot {

// Kernels take columns 32 at a time, so rows are padded to whole blocks and groups are whole blocks.
inline constexpr int kBlock = 32;
// 16 rows of 4 bytes fill a cache line, an AVX-512 register and a row of an AMX tile.
inline constexpr int kPanelRows = 16;

enum class Encoding : uint8_t { kF32, kF16, kBF16, kInt4, kInt8, kInt6 };

// Integer codes are unsigned. A group of columns shares one f16 scale and, optionally, one f16 offset:
//   weight = (code - zero_point) * scale    without offsets
//   weight = code * scale + offset          with them
struct Format {
  Encoding encoding = Encoding::kF32;
  int group = kBlock;
  bool offsets = false;

  bool is_integer() const { return encoding >= Encoding::kInt4; }
  int bits() const {
    constexpr int kBits[] = {32, 16, 16, 4, 8, 6};
    return kBits[static_cast<int>(encoding)];
  }
  int zero_point() const { return offsets ? 0 : 1 << (bits() - 1); }

  // "f16", "int8/32", "int4/128+offset".
  std::string name() const;
  static std::optional<Format> parse(std::string_view name);

  bool operator==(const Format&) const = default;
};

enum class Layout : uint8_t {
  kRows,    // one row after another
  kPanels,  // 16 rows at a time, interleaved in units of 4 bytes (2 for f16, scales and offsets)
};

// Where the numbers of a [rows, columns] matrix lie: a plane of codes, then scales, then offsets.
// In a 4-bit block, byte j holds column j in its low half and column j + 16 in its high half.
// Sixteen 6-bit codes take 12 bytes. Byte j holds column j in its low six bits, and above them bits
// 2 * (j / 4) and up of column 12 + j % 4.
struct Packing {
  Format format;
  Layout layout = Layout::kRows;
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t padded_rows() const { return layout == Layout::kPanels ? round_up(rows, kPanelRows) : rows; }
  int64_t padded_columns() const { return round_up(columns, format.group); }
  int64_t groups() const { return format.is_integer() ? padded_columns() / format.group : 0; }
  int64_t row_bytes() const { return padded_columns() * format.bits() / 8; }
  int interleave_bytes() const { return format.encoding == Encoding::kF16 ? 2 : 4; }

  // Planes start at multiples of 256 bytes, the strictest alignment that a GPU binding may ask for.
  int64_t scale_plane_bytes() const { return round_up(padded_rows() * groups() * 2, 256); }
  int64_t scales_at() const { return round_up(padded_rows() * row_bytes(), 256); }
  int64_t offsets_at() const { return scales_at() + scale_plane_bytes(); }
  int64_t bytes() const { return offsets_at() + (format.offsets ? scale_plane_bytes() : 0); }

  bool operator==(const Packing&) const = default;
};

// A matrix that lies elsewhere, usually in a mapped file.
struct PackedMatrix {
  Packing packing;
  const std::byte* data = nullptr;
};

}  // namespace ingot
