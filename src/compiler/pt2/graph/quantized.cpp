#include "compiler/pt2/graph/quantized.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "quant/block.h"

namespace ingot::pt2 {
namespace {

// Of one row.
struct RowGrids {
  RowGrids(const Grids& grids, int64_t row, int64_t columns) {
    if (grids.scales) {
      scales.resize(grids.scales->columns());
      zeros.resize(scales.size());
      grids.scales->read_floats(row, scales);
      grids.zeros->read_floats(row, zeros);
    }
    length = columns / std::ssize(scales);
  }

  std::vector<float> scales = {1};
  std::vector<float> zeros = {0};
  int64_t length;  // of a group
};

void release_grids(const Grids& grids) {
  if (!grids.scales) return;
  grids.scales->release();
  grids.zeros->release();
}

class DequantizedTensor : public TensorSource {
 public:
  DequantizedTensor(Source codes, Grids grids)
      : TensorSource(codes->shape()), codes_(std::move(codes)), grids_(std::move(grids)) {}

  Format format() const override { return {}; }
  void read(int64_t row, PackedRow& into) const override {
    codes_->read(row, into);
    const RowGrids grids(grids_, row, columns());
    std::byte* at = into.codes.data();
    for (size_t group = 0; group < grids.scales.size(); ++group) {
      for (int64_t column = 0; column < grids.length; ++column, at += kElementBytes)
        store(at, (static_cast<float>(load<int32_t>(at)) - grids.zeros[group]) * grids.scales[group]);
    }
  }
  void release() const override {
    codes_->release();
    release_grids(grids_);
  }

 private:
  Source codes_;
  Grids grids_;
};

// It finds the codes again from the floats, which may since have been rearranged within their rows.
class CodedTensor : public TensorSource {
 public:
  CodedTensor(Source floats, Grids grids, Format coded, float lowest)
      : TensorSource(floats->shape()),
        floats_(std::move(floats)),
        grids_(std::move(grids)),
        coded_(coded),
        lowest_(lowest) {}

  Format format() const override { return coded_; }
  void read(int64_t row, PackedRow& into) const override {
    if (!read_codes(row, into))
      refuse("row {} of a quantized weight lies outside its range of codes. Quantize the model again", row);
  }
  bool read_codes(int64_t row, PackedRow& into) const {
    std::vector<float> values(columns());
    floats_->read_floats(row, values);
    const RowGrids grids(grids_, row, columns());
    const auto end = static_cast<float>(1 << coded_.bits());
    for (int64_t first = 0; first < Packing{coded_, Layout::kRows, 1, columns()}.padded_columns();
         first += kBlock) {
      BlockCodes codes;
      codes.fill(static_cast<uint8_t>(coded_.zero_point()));
      for (int64_t column = first; column < std::min(first + kBlock, columns()); ++column) {
        const float scale = grids.scales[column / grids.length], zero = grids.zeros[column / grids.length];
        const float level = scale == 0 ? 0 : std::nearbyint(values[column] / scale),
                    code = level + zero - lowest_;
        if (level * scale != values[column] || !(code >= 0 && code < end) || code != std::floor(code))
          return false;
        codes[column - first] = static_cast<uint8_t>(code);
        if (column % coded_.group == 0)
          put_grid({scale, (lowest_ - zero) * scale}, coded_, column / coded_.group, into);
      }
      pack_block(codes, coded_.encoding, into.codes.data() + first * coded_.bits() / 8);
    }
    return true;
  }
  void release() const override {
    floats_->release();
    release_grids(grids_);
  }

 private:
  Source floats_;
  Grids grids_;
  Format coded_;
  float lowest_;  // the archive's code that becomes 0
};

// The largest of our groups that lies within one of the archive's.
std::optional<int> group_within(int64_t length, int64_t columns) {
  for (int group = 256; group >= kBlock / 2; group /= 2) {
    if ((length == columns ? round_up(columns, kBlock) : length) % group == 0) return group;
  }
  return std::nullopt;
}

}  // namespace

Source dequantized_source(Source codes, Grids grids) {
  return std::make_shared<DequantizedTensor>(std::move(codes), std::move(grids));
}

Source with_codes(const Source& matrix, const Grids& grids) {
  const int64_t groups = grids.scales ? grids.scales->columns() : 1;
  if ((grids.scales && grids.scales->rows() != matrix->rows()) || matrix->columns() % groups != 0)
    return nullptr;
  const std::optional<int> group = group_within(matrix->columns() / groups, matrix->columns());
  const int span = grids.most - grids.least;
  if (!group || span >= 256) return nullptr;
  Format coded{span < 16   ? Encoding::kInt4
               : span < 32 ? Encoding::kInt5
               : span < 64 ? Encoding::kInt6
                           : Encoding::kInt8,
               *group};
  const auto half = static_cast<float>(coded.zero_point()), lowest = grids.least < 0 ? -half : 0;
  const std::vector<float> scales = grids.scales ? grids.scales->all_floats() : std::vector{1.0F};
  const std::vector<float> zeros = grids.scales ? grids.zeros->all_floats() : std::vector{0.0F};
  coded.offsets = std::ranges::any_of(zeros, [&](float zero) { return zero != lowest + half; });
  coded.zero_points = coded.offsets;
  const auto are_kept = [&](auto narrow, auto widen) {
    return std::ranges::all_of(scales, [&](float scale) { return widen(narrow(scale)) == scale; });
  };
  coded.scale_type = are_kept(to_f16, from_f16)     ? ScaleType::kF16
                     : are_kept(to_bf16, from_bf16) ? ScaleType::kBF16
                                                    : ScaleType::kF32;
  const auto is_byte = [&](float zero) {
    return zero == std::floor(zero) && zero >= lowest && zero < lowest + 256;
  };
  if (!std::ranges::all_of(zeros, is_byte)) return nullptr;

  const auto result = std::make_shared<CodedTensor>(matrix, grids, coded, lowest);
  PackedRow row({coded, Layout::kRows, 1, matrix->columns()});
  const bool fits = result->read_codes(0, row) && result->read_codes(matrix->rows() / 2, row) &&
                    result->read_codes(matrix->rows() - 1, row);
  result->release();
  return fits ? result : nullptr;
}

}  // namespace ingot::pt2
