// Ops that run along one axis.
#pragma once

#include <array>

#include "ir/ops/elementwise.h"

namespace ingot::op {

// reduce.comp numbers these alike. The last two give the first place of the extreme, as an integer.
enum class Reduction : uint8_t { kSum, kMean, kProduct, kMaximum, kMinimum, kArgMaximum, kArgMinimum };
constexpr auto names_of(Reduction /*tag*/) {
  return std::array{"sum", "mean", "product", "maximum", "minimum", "arg_maximum", "arg_minimum"};
}

// reduce(x) leaves the axis with a size of 1. A mean takes floats, and the others either type. A NaN counts
// as the extreme, which an empty axis does not have.
struct Reduce {
  static constexpr const char* kName = "reduce";
  Reduction reduction = Reduction::kSum;
  int64_t axis = 0;

  void fields(auto&& field) {
    field("reduction", reduction);
    field("axis", axis);
  }
  Types infer(const Operands& in) const;
};

// cumulate(x) is the running sum, product, maximum or minimum, of either type.
struct Cumulate {
  static constexpr const char* kName = "cumulate";
  int64_t axis = 0;
  Arithmetic arithmetic = Arithmetic::kAdd;

  void fields(auto&& field) {
    field("axis", axis);
    field("arithmetic", arithmetic);
  }
  Types infer(const Operands& in) const;
};

// softmax(x), along the last axis. A row that is all -infinity gives zeros, or -infinity as their logarithm.
struct Softmax {
  static constexpr const char* kName = "softmax";
  bool logarithm = false;
  bool hidden_is_nan = false;  // such a row gives NaN instead

  void fields(auto&& field) {
    field("logarithm", logarithm);
    field("hidden_is_nan", hidden_is_nan);
  }
  static Types infer(const Operands& in);
};

// top_k(x) has two results: the `count` largest along the last axis, in falling order, and their places. x is
// of either type. NaN is the largest, and equals keep their order.
struct TopK {
  static constexpr const char* kName = "top_k";
  static constexpr std::array kVarying{"count"};
  int64_t count = 1;
  bool smallest = false;  // those instead, in rising order

  void fields(auto&& field) {
    field("count", count);
    field("smallest", smallest);
  }
  Types infer(const Operands& in) const;
};

}  // namespace ingot::op
