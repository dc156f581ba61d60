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
  if (weight.packing && !weight.packing->format.is_valid())
    refuse("the matrix {} has an impossible format", weight.name);
  if (weight.parts.empty()) return;
  int64_t rows_left = weight.shape.empty() ? 0 : weight.shape[0];
  for (const WeightPart& part : weight.parts) {
    const bool fits =
        part.rows > 0 && part.rows <= rows_left && (!weight.interleaved || part.rows == weight.parts[0].rows);
    rows_left = fits ? rows_left - part.rows : -1;
  }
  if (rows_left != 0) refuse("the parts of {} do not add up to its rows", weight.name);
}

}  // namespace ingot
