#pragma once

#include <optional>
#include <string>

#include "ir/type.h"
#include "quant/format.h"

namespace ingot {

struct Weight {
  std::string name;
  Shape shape;
  // Matrices feed `linear` and `embed`, and may be quantized. Any other weight is dense.
  std::optional<Packing> packing;
  DType dtype = DType::kF32;

  int64_t bytes() const { return packing ? packing->bytes() : element_count(shape) * kElementBytes; }
};

// Refuses one that no kernel could take.
void verify_weight(const Weight& weight);

}  // namespace ingot
