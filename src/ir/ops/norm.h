#pragma once

#include "ir/op.h"

namespace ingot::op {

// norm(x [..., width], gain [size], shift [size]?) normalises each run of `size` features: a whole row, or
// one head. RMSNorm, or LayerNorm if `centred`.
struct Norm {
  static constexpr const char* kName = "norm";
  float epsilon = 1e-5F;
  bool centred = false;

  void fields(auto&& field) {
    field("epsilon", epsilon);
    field("centred", centred);
  }
  static Types infer(const Operands& in) {
    in.expect_at_most(3);
    const int64_t size = in.width(1);
    in.expect(1, {size});
    if (in.has(2)) in.expect(2, {size});
    if (in.width(0) % size != 0) refuse("a gain of {} does not divide {} features", size, in.width(0));
    return {in.tensor(0)};
  }
};

}  // namespace ingot::op
