#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/type.h"
#include "quant/format.h"

namespace ingot {

// Some rows of a weight that export has merged from several.
struct WeightPart {
  std::string name;
  int64_t rows = 0;
};

struct Weight {
  std::string name;
  Shape shape;
  // Matrices feed `linear` and `embed`, and may be quantized. Any other weight is dense.
  std::optional<Packing> packing;
  DType dtype = DType::kF32;

  std::vector<WeightPart> parts;  // none unless it is merged
  bool interleaved = false;       // whether they have their rows in turn, and not one after another

  int64_t bytes() const { return packing ? packing->bytes() : element_count(shape) * kElementBytes; }
};

// Refuses one that no kernel could take.
void verify_weight(const Weight& weight);

}  // namespace ingot
