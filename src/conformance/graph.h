#pragma once

#include "conformance/builder.h"

namespace ingot::conformance {

// A function of fixed shapes, which is called once.
class Graph {
 public:
  explicit Graph(Builder& builder) : b_(builder) {
    b_.begin_function();
    b_.call(0, {});
  }

  template <typename T>
  ValueId given(const Shape& shape, const std::vector<T>& values) {
    b_.scenario.calls[0].arguments.push_back(blob(values));
    return b_.input({shape.begin(), shape.end()}, std::is_integral_v<T> ? DType::kI32 : DType::kF32);
  }
  ValueId floats(const Shape& shape, float low = -2, float high = 2) {
    return given(shape, b_.uniform(element_count(shape), low, high));
  }
  ValueId integers(const Shape& shape, int32_t low, int32_t high) {
    std::vector<int32_t> values(element_count(shape));
    for (int32_t& value : values) value = low + static_cast<int32_t>(b_.random_bits() % (high - low + 1));
    return given(shape, values);
  }
  // Small whole numbers, so that there are ties.
  ValueId whole_floats(const Shape& shape, int32_t low, int32_t high) {
    return b_.add(op::Math{op::MathFunction::kToFloat}, {integers(shape, low, high)});
  }
  template <typename Op>
  ValueId check(const Op& op, std::vector<ValueId> inputs) {
    const ValueId result = b_.add(op, std::move(inputs));
    b_.output(result);
    return result;
  }

 private:
  Builder& b_;
};

}  // namespace ingot::conformance
