#pragma once

#include <span>
#include <vector>

#include "quant/packing.h"
#include "quant/sensitivity.h"

namespace ingot {

// Rounds a row of floats to `format`. Returns false if a value is not finite or too large for the format.
// Integers are chosen to keep the weights or, given a `sensitivity` measured for the format's groups, the
// products.
[[nodiscard]] bool encode_row(std::span<const float> values, Format format, PackedRow& row,
                              const Sensitivity* sensitivity = nullptr);

// A whole row-major matrix, which must be representable.
std::vector<std::byte> encode_matrix(std::span<const float> values, const Packing& packing);

}  // namespace ingot
