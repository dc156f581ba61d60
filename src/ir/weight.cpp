#include "ir/weight.h"

#include "base/error.h"
#include "ir/printer.h"

namespace ingot {

void verify_weight(const Weight& weight) {
  // Far above any real model, and low enough that products of sizes cannot overflow.
  constexpr double kMostWeights = 1e12;
  double elements = 1;
  for (const int64_t size : weight.shape) {
    elements *= static_cast<double>(size);
    if (size < 1 || size > INT32_MAX || elements > kMostWeights) {
      refuse("the weight {} has the impossible shape {}", weight.name, to_string(weight.shape));
    }
  }
  if (weight.packing &&
      (weight.dtype != DType::kF32 || weight.shape != Shape{weight.packing->rows, weight.packing->columns})) {
    refuse("the matrix {} has the shape {}", weight.name, to_string(weight.shape));
  }
}

}  // namespace ingot
