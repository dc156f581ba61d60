#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot {

// Activations take four bytes an element. Narrower numbers exist only in weights, state and kernels.
enum class DType : uint8_t { kF32, kI32 };
inline constexpr int64_t kElementBytes = 4;

// A constant, or (factor * symbol + offset) / divisor, rounded down.
struct Dim {
  int64_t offset = 0;
  int symbol = -1;
  int64_t factor = 0;
  int64_t divisor = 1;

  Dim(int64_t constant = 0) : offset(constant) {}
  static Dim of_symbol(int index) {
    Dim dim;
    dim.symbol = index;
    dim.factor = 1;
    return dim;
  }

  bool is_constant() const { return symbol < 0; }
  int64_t evaluate(std::span<const int64_t> symbols) const {
    if (is_constant()) return offset;
    const int64_t numerator = factor * symbols[symbol] + offset;
    return numerator < 0 ? -1 : numerator / divisor;
  }

  bool operator==(const Dim&) const = default;
};

// Tensors are dense and row-major, with shapes in PyTorch's order.
struct Type {
  DType dtype = DType::kF32;
  std::vector<Dim> shape;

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
