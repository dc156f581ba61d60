#include "ir/ops/elementwise.h"

namespace ingot::op {

void expect_running(Arithmetic arithmetic) {
  using enum Arithmetic;
  if (arithmetic != kAdd && arithmetic != kMultiply && arithmetic != kMaximum && arithmetic != kMinimum)
    refuse("expected a sum, a product, a maximum or a minimum");
}

Types Binary::infer(const Operands& in) const {
  in.expect_at_most(2);
  const bool takes_floats = arithmetic == Arithmetic::kPower || arithmetic == Arithmetic::kAngle;
  const DType dtype = takes_floats ? DType::kF32 : arithmetic >= Arithmetic::kAnd ? DType::kI32 : in.dtype(0);
  return {{arithmetic >= Arithmetic::kEqual ? DType::kI32 : dtype,
           in.broadcast(in.tensor(0, dtype).shape, in.tensor(1, dtype).shape)}};
}

Types Math::infer(const Operands& in) const {
  in.expect_at_most(1);
  return {{function == MathFunction::kToInteger ? DType::kI32 : DType::kF32,
           in.tensor(0, function == MathFunction::kToFloat ? DType::kI32 : DType::kF32).shape}};
}

Types Where::infer(const Operands& in) {
  in.expect_at_most(3);
  const DType dtype = in.dtype(1);
  return {{dtype, in.broadcast(in.tensor(0, DType::kI32).shape,
                               in.broadcast(in.tensor(1, dtype).shape, in.tensor(2, dtype).shape))}};
}

Types FakeQuantize::infer(const Operands& in) const {
  in.expect_at_most(3);
  if (least > most) refuse("no number lies from {} to {}", least, most);
  const Sizes shape = in.broadcast(in.tensor(0).shape, in.broadcast(in.tensor(1).shape, in.tensor(2).shape));
  if (shape.size() > kMostGridAxes) refuse("expected at most {} axes", kMostGridAxes);
  return {{DType::kF32, shape}};
}

}  // namespace ingot::op
