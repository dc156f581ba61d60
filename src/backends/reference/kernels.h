#pragma once

#include "ir/ops/elementwise.h"
#include "runtime/host_backend.h"

namespace ingot::reference {

// Read where it lies, in any layout.
struct Matrix : LoadedMatrix {
  explicit Matrix(const PackedMatrix& matrix) : LoadedMatrix(matrix.packing), packed(matrix) {}
  PackedMatrix packed;
};

void read_row(const Tensor& matrix, int64_t row, std::span<float> values);
double activate(op::Activation activation, double x);

using Kernel = void (*)(const Step&, const Plan&);

// Null if there is none.
Kernel find_kernel(std::string_view op);

// Those with files of their own.
void depthwise(const Step& step, const Plan& plan);
void relative_attention(const Step& step, const Plan& plan);
void attention(const Step& step, const Plan& plan);
void remember(const Step& step, const Plan& plan);
void causal_conv(const Step& step, const Plan& plan);
void gated_delta(const Step& step, const Plan& plan);
void mixture(const Step& step, const Plan& plan);
void sample(const Step& step, const Plan& plan);

}  // namespace ingot::reference
