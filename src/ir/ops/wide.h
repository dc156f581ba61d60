// Arithmetic on 64-bit integers. A tensor of them is two i32 tensors of one shape, the low words and the high
// words, which other ops can rearrange one after the other.
#pragma once

#include "ir/ops/elementwise.h"

namespace ingot::op {

// wide_binary(a's low, a's high, b's low, b's high) has two results, the low and the high words. It is
// `binary` without broadcasting and without the angle. A negative power is rounded towards zero.
struct WideBinary {
  static constexpr const char* kName = "wide_binary";
  Arithmetic arithmetic = Arithmetic::kAdd;

  void fields(auto&& field) { field("arithmetic", arithmetic); }
  Types infer(const Operands& in) const;
};

// wide_cumulate(low, high) gives the words of the running sum, product, maximum or minimum along an axis.
struct WideCumulate {
  static constexpr const char* kName = "wide_cumulate";
  Arithmetic arithmetic = Arithmetic::kAdd;
  int64_t axis = 0;

  void fields(auto&& field) {
    field("arithmetic", arithmetic);
    field("axis", axis);
  }
  Types infer(const Operands& in) const;
};

// What both do with two numbers. wide.glsl does the same.
int64_t combine_wide(Arithmetic arithmetic, int64_t a, int64_t b);

inline int64_t from_words(int32_t low, int32_t high) {
  return int64_t{high} << 32 | static_cast<uint32_t>(low);
}
inline int32_t low_word(int64_t value) { return static_cast<int32_t>(value); }
inline int32_t high_word(int64_t value) { return static_cast<int32_t>(value >> 32); }

}  // namespace ingot::op
