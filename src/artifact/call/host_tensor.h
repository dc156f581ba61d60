// Tensors as a caller has them. Inside a graph every number is an f32 or an i32.
#pragma once

#include <optional>

#include "base/file.h"
#include "ir/type.h"

namespace ingot {

enum class ElementType : uint8_t { kF32, kF16, kBF16, kF64, kI64, kI32, kI16, kI8, kU8, kBool, kC64 };

// As safetensors spells them: "F32", "BF16", "I64", "BOOL".
std::string_view name_of(ElementType type);
std::optional<ElementType> element_type_named(std::string_view name);
int64_t bytes_of(ElementType type);
inline bool is_real(ElementType type) { return type <= ElementType::kF64; }
// A complex number is two floats.
inline DType computed_as(ElementType type) {
  return is_real(type) || type == ElementType::kC64 ? DType::kF32 : DType::kI32;
}

// The least and the greatest that some integers may be.
struct Bounds {
  double least = INT32_MIN;
  double most = INT32_MAX;

  bool is_within(const Bounds& other) const { return least >= other.least && most <= other.most; }
  bool fits_32_bits() const { return is_within({}); }
};
// Of an integer type.
Bounds bounds_of(ElementType type);

// Dense and row-major. The bytes need no alignment.
struct TensorView {
  ElementType type = ElementType::kF32;
  Shape shape;
  Bytes bytes;
};

struct HostTensor {
  ElementType type = ElementType::kF32;
  Shape shape;
  std::vector<std::byte> bytes;

  TensorView view() const { return {type, shape, bytes}; }
};

// To the type that computed_as() gives. Refuses an integer that does not fit, under the tensor's `name`.
std::vector<std::byte> to_computed(ElementType type, Bytes elements, std::string_view name);
std::vector<std::byte> from_computed(ElementType type, std::vector<std::byte> computed);
// To I64.
std::vector<std::byte> from_words(Bytes low, Bytes high);

// Refuses a float64 that float32 would change by more than rounding its fraction or its last digits.
void check_double(double value, std::string_view name);
// The same for all of a tensor that the model takes as `type`. Refuses integers that are no `type`, too.
void check_elements(const TensorView& tensor, ElementType type, std::string_view name);

}  // namespace ingot
