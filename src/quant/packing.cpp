#include "quant/packing.h"

#include <algorithm>

#include "base/parallel.h"
#include "quant/block.h"
#include "quant/borrowed_rows.h"

namespace ingot {
namespace {

// The units of one row within one plane.
struct Strand {
  int64_t start, stride, unit, count;
};

Strand strand(const Packing& packing, int64_t plane, int64_t row_bytes, int64_t unit, int64_t row) {
  if (packing.layout == Layout::kBorrowed) return {0, unit, unit, row_bytes / unit};
  if (packing.layout == Layout::kRows) return {plane + row * row_bytes, unit, unit, row_bytes / unit};
  const int64_t lane = row % kPanelRows;
  return {plane + (row - lane) * row_bytes + lane * unit, unit * kPanelRows, unit, row_bytes / unit};
}

Strand codes(const Packing& p, int64_t row) { return strand(p, 0, p.row_bytes(), p.interleave_bytes(), row); }
Strand scales(const Packing& p, int64_t row) {
  return strand(p, p.scales_at(), p.scale_row_bytes(), p.format.scale_bytes(), row);
}
Strand offsets(const Packing& p, int64_t row) {
  return strand(p, p.offsets_at(), p.offset_row_bytes(), std::max(p.format.offset_bytes(), 1), row);
}
Strand strand_of(const Packing& p, Plane plane, int64_t row) {
  return plane == Plane::kCodes ? codes(p, row) : plane == Plane::kScales ? scales(p, row) : offsets(p, row);
}
Strand dense(Strand like) { return {0, like.unit, like.unit, like.count}; }

// What the strands of a row count from.
const std::byte* origin(const PackedMatrix& matrix, int64_t row) {
  if (matrix.packing.layout != Layout::kBorrowed) return matrix.data;
  const std::byte* found = nullptr;
  find_rows(*reinterpret_cast<const BorrowedRows*>(matrix.data), row, 1, &found);
  return found;
}

template <size_t kUnit>
void copy_units(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, kUnit);
}

void copy(const void* source, Strand from, void* target, Strand to) {
  if (from.count == 0) return;
  const std::byte* in = static_cast<const std::byte*>(source) + from.start;
  std::byte* out = static_cast<std::byte*>(target) + to.start;
  if (from.stride == from.unit && to.stride == to.unit) {
    std::memcpy(out, in, from.count * from.unit);
  } else if (from.unit == 4) {
    copy_units<4>(in, from.stride, out, to.stride, from.count);
  } else if (from.unit == 2) {
    copy_units<2>(in, from.stride, out, to.stride, from.count);
  } else {
    copy_units<1>(in, from.stride, out, to.stride, from.count);
  }
}

void put_scale(float value, ScaleType type, std::byte* to) {
  switch (type) {
    case ScaleType::kFactors:
    case ScaleType::kF16: return store(to, to_f16(value));
    case ScaleType::kBF16: return store(to, to_bf16(value));
    case ScaleType::kE8M0:
      return store(to, static_cast<uint8_t>((std::bit_cast<uint32_t>(value) + 0x7fffff) >> 23));
    case ScaleType::kF32: return store(to, value);
  }
}

Grid factored_grid(const PackedRow& row, const Format& format, int64_t group) {
  const int64_t groups = kSuperBlock / format.group, own = group % groups;
  const std::byte* start = &row.scales[group / groups * format.super_block_bytes()];
  const float scale = get_scale(start, ScaleType::kF16);
  if (!format.offsets) return {scale * static_cast<float>(load<int8_t>(start + 2 + own))};
  const int bits = format.group / 4;
  const int both = bits == 4 ? load<uint8_t>(start + 4 + own) : load<uint16_t>(start + 4 + 2 * own);
  return {scale * static_cast<float>(both & ((1 << bits) - 1)),
          get_scale(start + 2, ScaleType::kF16) * static_cast<float>(both >> bits)};
}

}  // namespace

PackedRow::PackedRow(const Packing& packing)
    : codes(packing.row_bytes()), scales(packing.scale_row_bytes()), offsets(packing.offset_row_bytes()) {}

float get_scale(const std::byte* from, ScaleType type) {
  switch (type) {
    case ScaleType::kFactors:
    case ScaleType::kF16: return from_f16(load<uint16_t>(from));
    case ScaleType::kBF16: return from_bf16(load<uint16_t>(from));
    case ScaleType::kE8M0: return std::bit_cast<float>(uint32_t{load<uint8_t>(from)} << 23);
    case ScaleType::kF32: break;
  }
  return load<float>(from);
}

Grid get_grid(const PackedRow& row, const Format& format, int64_t group) {
  if (format.has_factors()) return factored_grid(row, format, group);
  const int64_t at = group * format.scale_bytes();
  const float scale = get_scale(&row.scales[at], format.scale_type);
  if (format.zero_points) return {scale, -scale * std::to_integer<uint8_t>(row.offsets[group])};
  return {scale, format.offsets ? get_scale(&row.offsets[at], format.scale_type) : 0};
}

void put_grid(Grid grid, const Format& format, int64_t group, PackedRow& row) {
  const int64_t at = group * format.scale_bytes();
  put_scale(grid.scale, format.scale_type, &row.scales[at]);
  if (format.zero_points) {
    const float zero = std::isnormal(grid.scale) ? std::round(-grid.offset / grid.scale) : 0;
    row.offsets[group] = static_cast<std::byte>(zero > 0 ? static_cast<int>(std::min(zero, 255.0F)) : 0);
  } else if (format.offsets) {
    put_scale(grid.offset, format.scale_type, &row.offsets[at]);
  }
}

void put_factors(const Factors& factors, const Format& format, int64_t super_block, PackedRow& row) {
  std::byte* to = &row.scales[super_block * format.super_block_bytes()];
  store(to, to_f16(factors.shared.scale));
  if (format.offsets) store(to += 2, to_f16(factors.shared.offset));
  to += 2;
  for (int group = 0; group < kSuperBlock / format.group; ++group) {
    const bool shares_byte = format.offsets && format.group < kBlock;
    *to++ = static_cast<std::byte>(factors.scales[group] | (shares_byte ? factors.offsets[group] << 4 : 0));
    if (format.offsets && !shares_byte) *to++ = static_cast<std::byte>(factors.offsets[group]);
  }
}

const std::byte* row_start(const PackedMatrix& matrix, Plane plane, int64_t row) {
  return origin(matrix, row) + strand_of(matrix.packing, plane, row).start;
}

void get_row(const PackedMatrix& matrix, int64_t row, PackedRow& into) {
  const auto get = [&](Strand from, void* to) { copy(origin(matrix, row), from, to, dense(from)); };
  get(codes(matrix.packing, row), into.codes.data());
  get(scales(matrix.packing, row), into.scales.data());
  get(offsets(matrix.packing, row), into.offsets.data());
}

void put_row(const PackedRow& from, const Packing& packing, int64_t row, std::byte* data) {
  const auto put = [&](const void* source, Strand to) { copy(source, dense(to), data, to); };
  put(from.codes.data(), codes(packing, row));
  put(from.scales.data(), scales(packing, row));
  put(from.offsets.data(), offsets(packing, row));
}

void decode_row(const PackedRow& row, Format format, std::span<float> values) {
  const std::byte* data = row.codes.data();
  if (format.encoding == Encoding::kF32) {
    std::memcpy(values.data(), data, values.size_bytes());
  } else if (format.encoding == Encoding::kF16) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = from_f16(load<uint16_t>(data + 2 * i));
  } else if (format.encoding == Encoding::kBF16) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = from_bf16(load<uint16_t>(data + 2 * i));
  } else {
    const bool is_even = format.is_integer() && !format.table;
    const int zero = format.zero_point();
    BlockCodes block{};
    for (size_t i = 0, group = 0; i < values.size(); ++group) {
      const Grid grid = get_grid(row, format, static_cast<int64_t>(group));
      for (const size_t end = std::min(values.size(), i + format.group); i < end; ++i) {
        if (i % kBlock == 0) block = unpack_block(data + i * format.bits() / 8, format.encoding);
        const int code = block[i % kBlock];
        values[i] =
            (is_even ? static_cast<float>(code - zero) : format.level(code)) * grid.scale + grid.offset;
      }
    }
  }
}

float bound_on_weights(const PackedMatrix& matrix, int64_t first_row, int64_t rows) {
  const Format& format = matrix.packing.format;
  // Only one in so many units is a scale, where factors lie between them.
  const int64_t period = format.has_factors() ? format.super_block_bytes() / 2 : 1;
  const auto largest_in = [&](Strand (*plane)(const Packing&, int64_t), int64_t place) {
    float largest = 0;
    for (int64_t row = first_row; row < first_row + rows; ++row) {
      const Strand units = plane(matrix.packing, row);
      for (int64_t i = place; i < units.count; i += period)
        largest = std::max(
            largest, std::abs(get_scale(matrix.data + units.start + i * units.stride, format.scale_type)));
    }
    return largest;
  };
  float level = 0;
  for (int code = 0; code < 1 << format.bits(); ++code) level = std::max(level, std::abs(format.level(code)));
  const float scale = largest_in(scales, 0);
  if (format.has_factors()) return 255 * std::max(scale * level, format.offsets ? largest_in(scales, 1) : 0);
  return format.zero_points ? scale * 255 : std::max(scale * level, largest_in(offsets, 0));
}

int64_t plane_row_bytes(const Packing& packing, Plane plane) {
  const Strand row = strand_of(packing, plane, 0);
  return row.count * row.unit;
}

void gather_rows(const PackedMatrix& from, Plane plane, int64_t first_row, std::span<std::byte> to) {
  const int64_t row_bytes = plane_row_bytes(from.packing, plane);
  for (int64_t row = 0; row < std::ssize(to) / row_bytes; ++row) {
    const Strand source = strand_of(from.packing, plane, first_row + row);
    copy(origin(from, first_row + row), source, &to[row * row_bytes], dense(source));
  }
}

void repack(const PackedMatrix& from, Layout layout, std::byte* data) {
  Packing to = from.packing;
  to.layout = layout;
  const int64_t rows_per_megabyte = round_up(ceil_div(1 << 20, to.row_bytes()), kPanelRows);
  parallel_for(to.rows, rows_per_megabyte, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      for (const auto plane : {codes, scales, offsets}) {
        copy(origin(from, row), plane(from.packing, row), data, plane(to, row));
      }
    }
  });
  for (int64_t row = to.rows; row < to.padded_rows(); ++row) put_row(PackedRow(to), to, row, data);
}

}  // namespace ingot
