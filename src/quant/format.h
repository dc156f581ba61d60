// A weight matrix has a format (its numbers) and a layout (their order). docs/file-format.md draws both.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/numeric.h"

namespace ingot {

// Kernels take columns 32 at a time, so rows are padded to whole blocks.
inline constexpr int kBlock = 32;
// 16 rows of 4 bytes fill a cache line, an AVX-512 register and a row of an AMX tile.
inline constexpr int kPanelRows = 16;

// The type of a code. Shaders know these by their numbers.
enum class Encoding : uint8_t { kF32, kF16, kBF16, kInt4, kInt8, kInt6, kInt2, kInt3, kInt5, kInt7, kFp8 };

// The type of scales and offsets. E8M0 is the exponent of a float32 alone. With kFactors, as in GGUF's
// K-quants, the groups of a super-block share an f16 scale and offset, and each has small integer factors.
enum class ScaleType : uint8_t { kF16, kBF16, kF32, kE8M0, kFactors };
inline constexpr int kSuperBlock = 256;

// The level of each code of up to four bits.
using LevelTable = std::array<float, 16>;

// Codes of up to eight bits are quantized: a group of columns shares a scale and perhaps an offset, and
//   weight = level * scale + offset
// An integer code is unsigned. Its level is its entry in the table, or else code - zero_point(). That of an
// FP8 code is its value as E4M3.
struct Format {
  Encoding encoding = Encoding::kF32;
  int group = kBlock;
  bool offsets = false;
  ScaleType scale_type = ScaleType::kF16;
  std::optional<LevelTable> table;
  bool zero_points = false;  // each offset is stored as a byte z, and is -z * scale

  bool is_quantized() const { return encoding >= Encoding::kInt4; }
  bool is_integer() const { return is_quantized() && encoding != Encoding::kFp8; }
  // Evenly spaced levels, and an f16 scale and offset for whole blocks: what export rounds to.
  bool is_plain_integer() const {
    return is_integer() && !table && scale_type == ScaleType::kF16 && !zero_points && group >= kBlock;
  }
  // Whether kernels can multiply in integers. Other quantized formats are decoded to floats first.
  bool has_integer_levels() const { return is_integer() && (!table || table_steps() > 0); }
  // 1 or 2, if that many times each level of a four-bit table is a signed byte, and otherwise 0.
  int table_steps() const;
  // What `--quant fp8` gives. A kernel may round the inputs of such a matrix to E4M3 as well.
  bool rounds_inputs_to_fp8() const { return *this == Format{Encoding::kFp8, 128, false, ScaleType::kE8M0}; }
  bool has_factors() const { return scale_type == ScaleType::kFactors; }
  int bits() const {
    constexpr int kBits[] = {32, 16, 16, 4, 8, 6, 2, 3, 5, 7, 8};
    return kBits[static_cast<int>(encoding)];
  }
  int scale_bytes() const {
    return scale_type == ScaleType::kF32 ? 4 : scale_type == ScaleType::kE8M0 ? 1 : 2;
  }
  // Of a group, in the plane of offsets.
  int offset_bytes() const { return !offsets || has_factors() ? 0 : zero_points ? 1 : scale_bytes(); }
  // In the plane of scales: its scale, perhaps its offset, and then the factors of each group.
  int super_block_bytes() const { return offsets ? 20 : 2 + kSuperBlock / group; }
  int zero_point() const { return offsets || table || !is_integer() ? 0 : 1 << (bits() - 1); }
  float level(int code) const;

  // Whether its members go together. Every back end runs every format that is valid.
  bool is_valid() const;
  // All but the table's numbers: "f16", "int8/32", "int4/128+offset", "int4/32+table+e8m0", "fp8/128+f32".
  std::string name() const;
  // The valid format of this name. The table counts only if the name has one.
  static std::optional<Format> described(std::string_view name, const LevelTable& table = {});
  // The same, of those that export offers to round to.
  static std::optional<Format> parse(std::string_view name);

  bool operator==(const Format&) const = default;
};

enum class Layout : uint8_t {
  kRows,      // one row after another
  kPanels,    // 16 rows at a time, interleaved in units of 4 bytes (2 for f16), or of one scale or offset
  kBorrowed,  // rows that lie in a checkpoint; the matrix's data is the BorrowedRows that says where
};

// Where the numbers of a [rows, columns] matrix lie: a plane of codes, then scales, then offsets.
// block.h has the order of the bits in the codes.
struct Packing {
  Format format;
  Layout layout = Layout::kRows;
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t padded_rows() const { return layout == Layout::kPanels ? round_up(rows, kPanelRows) : rows; }
  int64_t padded_columns() const {
    return round_up(round_up(columns, kBlock), format.has_factors() ? kSuperBlock : format.group);
  }
  int64_t groups() const { return format.is_quantized() ? padded_columns() / format.group : 0; }
  int64_t row_bytes() const { return padded_columns() * format.bits() / 8; }
  int64_t scale_row_bytes() const {
    return format.has_factors() ? padded_columns() / kSuperBlock * format.super_block_bytes()
                                : groups() * format.scale_bytes();
  }
  int64_t offset_row_bytes() const { return groups() * format.offset_bytes(); }
  int interleave_bytes() const { return format.encoding == Encoding::kF16 ? 2 : 4; }

  // Planes start at multiples of 256 bytes, the strictest alignment that a GPU binding may ask for.
  int64_t scale_plane_bytes() const { return round_up(padded_rows() * scale_row_bytes(), 256); }
  int64_t scales_at() const { return round_up(padded_rows() * row_bytes(), 256); }
  int64_t offsets_at() const { return scales_at() + scale_plane_bytes(); }
  int64_t bytes() const { return offsets_at() + round_up(padded_rows() * offset_row_bytes(), 256); }

  bool operator==(const Packing&) const = default;
};

// A matrix that lies elsewhere, usually in a mapped file.
struct PackedMatrix {
  Packing packing;
  const std::byte* data = nullptr;
};

}  // namespace ingot
