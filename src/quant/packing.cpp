#include "quant/packing.h"

#include <algorithm>

#include "base/parallel.h"
#include "quant/block.h"

namespace ingot {
namespace {

// The units of one row within one plane.
struct Strand {
  int64_t start, stride, unit, count;
};

Strand strand(const Packing& packing, int64_t plane, int64_t row_bytes, int64_t unit, int64_t row) {
  if (packing.layout == Layout::kRows) return {plane + row * row_bytes, unit, unit, row_bytes / unit};
  const int64_t lane = row % kPanelRows;
  return {plane + (row - lane) * row_bytes + lane * unit, unit * kPanelRows, unit, row_bytes / unit};
}

Strand codes(const Packing& p, int64_t row) { return strand(p, 0, p.row_bytes(), p.interleave_bytes(), row); }
Strand scales(const Packing& p, int64_t row) {
  return strand(p, p.scales_at(), p.scale_row_bytes(), p.format.scale_bytes(), row);
}
Strand offsets(const Packing& p, int64_t row) {
  return strand(p, p.offsets_at(), p.format.offsets ? p.scale_row_bytes() : 0, p.format.scale_bytes(), row);
}
Strand strand_of(const Packing& p, Plane plane, int64_t row) {
  return plane == Plane::kCodes ? codes(p, row) : plane == Plane::kScales ? scales(p, row) : offsets(p, row);
}
Strand dense(Strand like) { return {0, like.unit, like.unit, like.count}; }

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

float get_scale(const std::byte* from, ScaleType type) {
  switch (type) {
    case ScaleType::kF16: return from_f16(load<uint16_t>(from));
    case ScaleType::kBF16: return from_bf16(load<uint16_t>(from));
    case ScaleType::kE8M0: return std::bit_cast<float>(uint32_t{load<uint8_t>(from)} << 23);
    case ScaleType::kF32: break;
  }
  return load<float>(from);
}

void put_scale(float value, ScaleType type, std::byte* to) {
  switch (type) {
    case ScaleType::kF16: return store(to, to_f16(value));
    case ScaleType::kBF16: return store(to, to_bf16(value));
    case ScaleType::kE8M0:
      return store(to, static_cast<uint8_t>((std::bit_cast<uint32_t>(value) + 0x7fffff) >> 23));
    case ScaleType::kF32: return store(to, value);
  }
}

}  // namespace

PackedRow::PackedRow(const Packing& packing)
    : codes(packing.row_bytes()),
      scales(packing.scale_row_bytes()),
      offsets(packing.format.offsets ? packing.scale_row_bytes() : 0) {}

Grid get_grid(const PackedRow& row, const Format& format, int64_t group) {
  const int64_t at = group * format.scale_bytes();
  return {get_scale(&row.scales[at], format.scale_type),
          format.offsets ? get_scale(&row.offsets[at], format.scale_type) : 0};
}

void put_grid(Grid grid, const Format& format, int64_t group, PackedRow& row) {
  const int64_t at = group * format.scale_bytes();
  put_scale(grid.scale, format.scale_type, &row.scales[at]);
  if (format.offsets) put_scale(grid.offset, format.scale_type, &row.offsets[at]);
}

void get_row(const PackedMatrix& matrix, int64_t row, PackedRow& into) {
  const auto get = [&](Strand from, void* to) { copy(matrix.data, from, to, dense(from)); };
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

int64_t plane_row_bytes(const Packing& packing, Plane plane) {
  const Strand row = strand_of(packing, plane, 0);
  return row.count * row.unit;
}

void gather_rows(const PackedMatrix& from, Plane plane, int64_t first_row, std::span<std::byte> to) {
  const int64_t row_bytes = plane_row_bytes(from.packing, plane);
  for (int64_t row = 0; row < std::ssize(to) / row_bytes; ++row) {
    const Strand source = strand_of(from.packing, plane, first_row + row);
    copy(from.data, source, &to[row * row_bytes], dense(source));
  }
}

void repack(const PackedMatrix& from, Layout layout, std::byte* data) {
  Packing to = from.packing;
  to.layout = layout;
  const int64_t rows_per_megabyte = round_up(ceil_div(1 << 20, to.row_bytes()), kPanelRows);
  parallel_for(to.rows, rows_per_megabyte, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      for (const auto plane : {codes, scales, offsets}) {
        copy(from.data, plane(from.packing, row), data, plane(to, row));
      }
    }
  });
  for (int64_t row = to.rows; row < to.padded_rows(); ++row) put_row(PackedRow(to), to, row, data);
}

}  // namespace ingot
