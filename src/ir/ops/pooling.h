#pragma once

#include <array>

#include "ir/op.h"

namespace ingot::op {

// pool_rows.comp numbers these alike.
enum class Pooling : uint8_t { kFirst, kLast, kMaximum, kMean, kRootMean, kWeightedMean };
constexpr auto names_of(Pooling /*tag*/) {
  return std::array{"first", "last", "maximum", "mean", "root_mean", "weighted_mean"};
}

// The rows of one text. Those before `first` are left out, but count as positions.
struct RowRange {
  int32_t start = 0;
  int32_t first = 0;
  int32_t end = 0;
};
inline constexpr int64_t kRowRangeWords = sizeof(RowRange) / sizeof(int32_t);

// pool_rows(x [n, width], ranges [m, 3]) = [m, width] makes one row of each range. A root mean divides the
// sum by the root of the count, and a weighted mean weighs row i by i - start + 1. A range that is empty, out
// of order or partly outside x gives zeros.
struct PoolRows {
  static constexpr const char* kName = "pool_rows";
  Pooling pooling = Pooling::kMean;
  void fields(auto&& field) { field("pooling", pooling); }

  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    const Dim& count = in.tensor(1, DType::kI32).shape[0];
    in.expect(0, {in.tensor(0).shape[0], in.width(0)});
    in.expect(1, {count, kRowRangeWords}, DType::kI32);
    return {{DType::kF32, {count, in.width(0)}}};
  }

  // The rows that it reads.
  RowRange taken(RowRange range, int64_t rows) const {
    if (range.start < 0 || range.first < range.start || range.end <= range.first || range.end > rows)
      return {};
    if (pooling == Pooling::kFirst) range.end = range.first + 1;
    if (pooling == Pooling::kLast) range.first = range.end - 1;
    return range;
  }
};

}  // namespace ingot::op
