// Ops that rearrange a tensor of either type. A constant tensor
// is a weight of one element, expanded, and padding is a `concat` with such.
#pragma once

#include <array>

#include "ir/ops/elementwise.h"

namespace ingot::op {

// view(x) has the same elements in the same order. Like `reshape`, it has no kernel.
struct View {
  static constexpr const char* kName = "view";
  static constexpr std::array kVarying{"shape"};
  Shape shape;

  void fields(auto&& field) { field("shape", shape); }
  Types infer(const Operands& in) const;
};

// Axis i of transpose(x) is axis order[i] of x.
struct Transpose {
  static constexpr const char* kName = "transpose";
  Shape order;

  void fields(auto&& field) { field("order", order); }
  Types infer(const Operands& in) const;
};

// narrow(x) takes the places start, start + step, ... of one axis. The step may be negative.
struct Narrow {
  static constexpr const char* kName = "narrow";
  static constexpr std::array kVarying{"start", "count"};
  int64_t axis = 0;
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;

  void fields(auto&& field) {
    field("axis", axis);
    field("start", start);
    field("count", count);
    field("step", step);
  }
  Types infer(const Operands& in) const;
};

// overwrite(x, part) is x with `part` where `narrow` would take it from.
struct Overwrite {
  static constexpr const char* kName = "overwrite";
  static constexpr std::array kVarying{"start"};
  int64_t axis = 0;
  int64_t start = 0;
  int64_t step = 1;

  void fields(auto&& field) {
    field("axis", axis);
    field("start", start);
    field("step", step);
  }
  Types infer(const Operands& in) const;
};

// expand(x) broadcasts as PyTorch does.
struct Expand {
  static constexpr const char* kName = "expand";
  static constexpr std::array kVarying{"shape"};
  Shape shape;

  void fields(auto&& field) { field("shape", shape); }
  Types infer(const Operands& in) const;
};

// concat(a, b, ...)
struct Concat {
  static constexpr const char* kName = "concat";
  int64_t axis = 0;

  void fields(auto&& field) { field("axis", axis); }
  Types infer(const Operands& in) const;
};

// iota() = the integers start, start + step, ... With a count of 1 it turns a size into a tensor.
struct Iota {
  static constexpr const char* kName = "iota";
  static constexpr std::array kVarying{"start", "count", "step"};
  int64_t start = 0;
  int64_t count = 1;
  int64_t step = 1;

  void fields(auto&& field) {
    field("start", start);
    field("count", count);
    field("step", step);
  }
  Types infer(const Operands& in) const;
};

// gather(x [outer, n, inner], indices [outer or 1, m, inner or 1]) = [outer, m, inner]. A negative index
// counts from the end. One that lies outside gives kMissingBits.
struct Gather {
  static constexpr const char* kName = "gather";
  static constexpr int32_t kMissingBits = -1;  // NaN as a float

  void fields(auto&& /*field*/) {}
  static Types infer(const Operands& in);
};

// scatter(x, indices, updates [outer, m, inner]) is x with the updates written, in order, where `gather`
// would take them from. An index that lies outside writes nothing.
struct Scatter {
  static constexpr const char* kName = "scatter";
  bool accumulate = false;
  Arithmetic arithmetic = Arithmetic::kAdd;  // by which it accumulates
  bool distinct = false;                     // a promise that no place is written twice, so any order will do

  void fields(auto&& field) {
    field("accumulate", accumulate);
    field("arithmetic", arithmetic);
    field("distinct", distinct);
  }
  Types infer(const Operands& in) const;
};

}  // namespace ingot::op
