#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/formula.h"

namespace ingot {

// Activations take four bytes an element. Narrower numbers exist only in weights, state and kernels.
enum class DType : uint8_t { kF32, kI32 };
inline constexpr int64_t kElementBytes = 4;

// The size of one dimension.
using Dim = Formula;

// Tensors are dense and row-major, with shapes in PyTorch's order.
struct Type {
  DType dtype = DType::kF32;
  Sizes shape;

  bool operator==(const Type&) const = default;
};

using Shape = std::vector<int64_t>;

inline constexpr size_t kMostAxes = 8;

inline int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

}  // namespace ingot
