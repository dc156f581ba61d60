// A complex tensor as its two parts. rewrites.h tells how calls name them.
#pragma once

#include "compiler/pt2/ops/rows.h"

namespace ingot::pt2 {

struct Complex {
  Array real;
  std::optional<Array> imaginary;  // none if it is known to be 0

  Array imaginary_or_zeros() const {
    return imaginary ? *imaginary : filled(*real.graph, real.shape, 0, real.type);
  }
  Results parts() const {
    const Sizes shape = broadcast(real.shape, imaginary_or_zeros().shape);
    return std::vector{expand(real, shape), expand(imaginary_or_zeros(), shape)};
  }
  Complex conjugate() const { return {real, imaginary ? std::optional(*imaginary * -1) : std::nullopt}; }
  // Applies a linear function to both parts.
  Complex each(const std::function<Array(const Array&)>& change) const {
    return {change(real), imaginary ? std::optional(change(*imaginary)) : std::nullopt};
  }
};

// The call's first or second argument.
Complex complex_argument(const OpCall& call, size_t index = 0);
// For any product of two reals.
Complex multiplied(const Complex& a, const Complex& b,
                   const std::function<Array(const Array&, const Array&)>& times);
inline Complex operator*(const Complex& a, const Complex& b) {
  return multiplied(a, b, [](const Array& x, const Array& y) { return x * y; });
}

}  // namespace ingot::pt2
