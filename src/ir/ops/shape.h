// Ops that move numbers without changing them.
#pragma once

#include "ir/op.h"

namespace ingot::op {

// slice(x) = x[..., start : start + width]
struct Slice {
  static constexpr const char* kName = "slice";
  int64_t start = 0;
  int64_t width = 0;

  void fields(auto&& field) {
    field("start", start);
    field("width", width);
  }
  Types infer(const Operands& in) const {
    in.expect_at_most(1);
    if (start < 0 || width < 1 || width > in.width(0) - start) {
      refuse("{} features from {} do not lie within {}", width, start, in.width(0));
    }
    return {with_width(in.tensor(0), width)};
  }
};

// take_rows(x [n, width], rows [m]). The rows rise strictly, so taking n of them costs nothing. A row outside
// x gives zeros.
struct TakeRows {
  static constexpr const char* kName = "take_rows";

  void fields(auto&& /*field*/) {}
  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    const Dim count = in.tensor(1, DType::kI32).shape[0];
    in.expect(0, {in.tensor(0).shape[0], in.width(0)});
    in.expect(1, {count}, DType::kI32);
    return {{DType::kF32, {count, in.width(0)}}};
  }
};

}  // namespace ingot::op
