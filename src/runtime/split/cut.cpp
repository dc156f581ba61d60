#include "runtime/split/cut.h"

#include "base/parallel.h"
#include "quant/packing.h"

namespace ingot {
namespace {

Format format_of_columns(const Packing& whole, int64_t columns) {
  Format format = whole.format;
  if (!format.is_quantized() || Packing{format, Layout::kRows, 1, columns}.padded_columns() == columns)
    return format;
  if (columns % kBlock != 0) return {Encoding::kF32};
  format.group = std::min(format.group, kBlock);
  if (format.has_factors()) format.scale_type = ScaleType::kF32;
  return format;
}

// Fills `to` with the columns of a row from `first` on.
void take_columns(const PackedRow& row, const Packing& whole, int64_t first, const Packing& share,
                  PackedRow& to) {
  const Format& format = whole.format;
  if (share.format.encoding != format.encoding) {
    std::vector<float> values(first + share.columns);
    decode_row(row, format, values);
    std::memcpy(to.codes.data(), &values[first], share.columns * sizeof(float));
    return;
  }
  std::copy_n(&row.codes[first * format.bits() / 8], share.columns * format.bits() / 8, to.codes.begin());
  if (share.format == format) {
    const auto piece = static_cast<size_t>(first / share.columns);
    std::ranges::copy(std::span(row.scales).subspan(piece * to.scales.size(), to.scales.size()),
                      to.scales.begin());
    std::ranges::copy(std::span(row.offsets).subspan(piece * to.offsets.size(), to.offsets.size()),
                      to.offsets.begin());
    return;
  }
  for (int64_t group = 0; group < share.groups(); ++group)
    put_grid(get_grid(row, format, (first + group * share.format.group) / format.group), share.format, group,
             to);
}

// The places along the whole axis that a way has.
std::vector<int64_t> places_of(const Bands& bands, int way, int ways) {
  std::vector<int64_t> places;
  int64_t start = 0;
  for (const auto& [width, pieces] : bands) {
    for (int64_t i = 0; i < width / pieces; ++i)
      places.push_back(start + way * pieces / ways * (width / pieces) + i);
    start += width;
  }
  return places;
}

}  // namespace

int64_t whole_width(const Bands& bands) {
  int64_t sum = 0;
  for (const Band& band : bands) sum += band.width;
  return sum;
}

int64_t share_width(const Bands& bands) {
  int64_t sum = 0;
  for (const Band& band : bands) sum += band.width / band.pieces;
  return sum;
}

Weight describe_share(const Weight& whole, const Cut& cut) {
  if (cut.kind != Cut::Kind::kRows && cut.kind != Cut::Kind::kColumns) return whole;
  Weight share{whole.name, whole.shape, whole.packing, whole.dtype};
  share.shape[cut.kind == Cut::Kind::kRows ? 0 : 1] = share_width(cut.bands);
  if (!whole.packing) return share;
  const bool keeps_rows = cut.kind == Cut::Kind::kColumns;
  share.packing = {keeps_rows ? format_of_columns(*whole.packing, share.shape[1]) : whole.packing->format,
                   Layout::kPanels, share.shape[0], share.shape[1]};
  return share;
}

std::vector<std::byte> make_share(const Weight& whole, Bytes bytes, const Cut& cut, int way, int ways) {
  const Weight share = describe_share(whole, cut);
  std::vector<std::byte> data(share.bytes());
  if (cut.kind == Cut::Kind::kFirstWay) return way == 0 ? std::vector(bytes.begin(), bytes.end()) : data;
  const std::vector<int64_t> places = places_of(cut.bands, way, ways);
  if (!whole.packing || !share.packing) {
    for (size_t i = 0; i < places.size(); ++i)
      std::copy_n(&bytes[places[i] * kElementBytes], kElementBytes, &data[i * kElementBytes]);
    return data;
  }
  const Packing &from = *whole.packing, &to = *share.packing;
  parallel_for(to.rows, int64_t{4} * kPanelRows, [&](int64_t first, int64_t last) {
    PackedRow row(from), narrow(to);
    for (int64_t index = first; index < last; ++index) {
      get_row({from, bytes.data()}, cut.kind == Cut::Kind::kRows ? places[index] : index, row);
      if (cut.kind == Cut::Kind::kColumns) take_columns(row, from, places[0], to, narrow);
      put_row(cut.kind == Cut::Kind::kRows ? row : narrow, to, index, data.data());
    }
  });
  return data;
}

}  // namespace ingot
