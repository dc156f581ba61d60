#include "ir/ops/wide.h"

namespace ingot::op {
namespace {

// The types of both results.
Types like_all(const Operands& in, size_t count) {
  in.expect_at_most(count);
  const Type words = checked_type(DType::kI32, in.shape(0));
  for (size_t index = 0; index < count; ++index) in.expect_like(index, words.shape, DType::kI32);
  return {words, words};
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  for (uint64_t factor = base, bits = exponent; bits != 0; bits >>= 1, factor *= factor) {
    if ((bits & 1) != 0) result *= factor;
  }
  return static_cast<int64_t>(result);
}

}  // namespace

Types WideBinary::infer(const Operands& in) const {
  if (arithmetic == Arithmetic::kAngle) refuse("integers have no angle");
  return like_all(in, 4);
}

Types WideCumulate::infer(const Operands& in) const {
  expect_running(arithmetic);
  in.axis(0, axis);
  return like_all(in, 2);
}

int64_t combine_wide(Arithmetic arithmetic, int64_t a, int64_t b) {
  using enum Arithmetic;
  const auto left = static_cast<uint64_t>(a), right = static_cast<uint64_t>(b);
  switch (arithmetic) {
    case kAdd: return static_cast<int64_t>(left + right);
    case kSubtract: return static_cast<int64_t>(left - right);
    case kMultiply: return static_cast<int64_t>(left * right);
    case kDivide: return b == 0 || b == -1 ? static_cast<int64_t>(left * right) : a / b;
    case kMaximum: return std::max(a, b);
    case kMinimum: return std::min(a, b);
    case kRemainder: {
      const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case kPower: return power(a, b);
    case kEqual: return a == b ? 1 : 0;
    case kLess: return a < b ? 1 : 0;
    case kLessOrEqual: return a <= b ? 1 : 0;
    case kAnd: return a & b;
    case kOr: return a | b;
    default: return a ^ b;
  }
}

}  // namespace ingot::op
