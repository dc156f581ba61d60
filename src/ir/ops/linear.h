// The ops that read a weight matrix, in any format.
#pragma once

#include "ir/op.h"

namespace ingot::op {

// linear(x [..., in], matrix [out, in], bias [out]?) = x * transpose(matrix) + bias
struct Linear {
  static constexpr const char* kName = "linear";

  void fields(auto&& /*field*/) {}
  static Types infer(const Operands& in) {
    in.expect_at_most(3);
    const Packing& matrix = in.matrix(1);
    if (in.width(0) != matrix.columns) refuse("expected {} features, found {}", matrix.columns, in.width(0));
    if (in.has(2)) in.expect(2, {matrix.rows});
    return {with_width(in.tensor(0), matrix.rows)};
  }
};

// embed(ids [...], matrix [vocabulary, width]) looks rows up. An id outside the matrix gives zeros, which
// leaves room to add other embeddings in.
struct Embed {
  static constexpr const char* kName = "embed";

  void fields(auto&& /*field*/) {}
  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    Type result{DType::kF32, in.tensor(0, DType::kI32).shape};
    result.shape.emplace_back(in.matrix(1).columns);
    return {result};
  }
};

}  // namespace ingot::op
