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

// reshape(x) keeps the first dimension and regroups the others. The runtime does it by renaming memory, so it
// has no kernel.
struct Reshape {
  static constexpr const char* kName = "reshape";
  Shape inner;

  void fields(auto&& field) { field("inner", inner); }
  Types infer(const Operands& in) const {
    in.expect_at_most(1);
    const std::vector<Dim>& from = in.tensor(0).shape;
    std::vector<Dim> to = {from[0]};
    to.insert(to.end(), inner.begin(), inner.end());
    const auto inner_count = [](const std::vector<Dim>& shape) {
      double count = 1;
      for (const Dim& dim : std::span(shape).subspan(1)) {
        const double size = dim.constant().value_or(0);
        if (size < 1) refuse("only fixed, positive dimensions can be regrouped");
        count *= size;
      }
      return count;
    };
    if (inner_count(from) != inner_count(to)) refuse("the numbers of elements differ");
    return {{DType::kF32, to}};
  }
};

// How many windows of `size`, `stride` apart, fit into a length and its padding.
inline Dim window_count(const Dim& length, int64_t size, int64_t stride, int64_t padding) {
  constexpr int64_t kLargest = 1 << 16;
  if (size < 1 || stride < 1 || padding < 0 || std::max({size, stride, padding}) > kLargest) {
    refuse("windows of {} with stride {} and padding {} are impossible", size, stride, padding);
  }
  const Dim reach = length + (padding - size + stride);
  if (reach.is_constant()) return std::max<int64_t>(reach.fixed(), 0) / stride;
  // Without the division where it can be, so that equal lengths compare equal.
  for (int64_t rest = 0; rest < std::min<int64_t>(stride, 16); ++rest) {
    if (const std::optional<Dim> exact = (reach - rest).divided_by(stride)) return *exact;
  }
  return floor_divide(reach, stride);
}

// unfold(x [time, channels]) = [windows, size * channels]: each row is `size` consecutive rows of x, which
// has rows of zeros added before and after. A 1-D convolution is this and a `linear`, and so gets the tuned
// kernels.
struct Unfold {
  static constexpr const char* kName = "unfold";
  int size = 1;
  int stride = 1;
  int before = 0;
  int after = 0;

  void fields(auto&& field) {
    field("size", size);
    field("stride", stride);
    field("before", before);
    field("after", after);
  }
  Types infer(const Operands& in) const {
    in.expect_at_most(1);
    const Dim& time = in.tensor(0).shape[0];
    in.expect(0, {time, in.width(0)});
    if (before < 0 || after < 0) refuse("padding cannot be negative");
    return {{DType::kF32, {window_count(time, size, stride, int64_t{before} + after), size * in.width(0)}}};
  }
};

// take_rows(x [n, width], rows [m]). The rows rise strictly, so taking n of them costs nothing. A row outside
// x gives zeros.
struct TakeRows {
  static constexpr const char* kName = "take_rows";

  void fields(auto&& /*field*/) {}
  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    const Dim& count = in.tensor(1, DType::kI32).shape[0];
    in.expect(0, {in.tensor(0).shape[0], in.width(0)});
    in.expect(1, {count}, DType::kI32);
    return {{DType::kF32, {count, in.width(0)}}};
  }
};

}  // namespace ingot::op
