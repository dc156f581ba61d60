#pragma once

#include "runtime/host_backend.h"

namespace ingot::reference {

// Read where it lies, in any layout.
struct Matrix : LoadedMatrix {
  explicit Matrix(const PackedMatrix& matrix) : LoadedMatrix(matrix.packing), packed(matrix) {}
  PackedMatrix packed;
};

using Kernel = void (*)(const Step&, const Plan&);

// Null if there is none.
Kernel find_kernel(std::string_view op);

// Those with files of their own.
void depthwise(const Step& step, const Plan& plan);
void relative_attention(const Step& step, const Plan& plan);
void attention(const Step& step, const Plan& plan);
void remember(const Step& step, const Plan& plan);
void sample(const Step& step, const Plan& plan);

}  // namespace ingot::reference
