#pragma once

#include "backends/reference/places.h"
#include "ir/ops/elementwise.h"

namespace ingot::reference {

// Read where it lies, in any layout.
struct Matrix : LoadedMatrix {
  explicit Matrix(const PackedMatrix& matrix) : LoadedMatrix(matrix.packing), packed(matrix) {}
  PackedMatrix packed;
};

void read_row(const Tensor& matrix, int64_t row, std::span<float> values);
// As `binary` does.
double combine(op::Arithmetic arithmetic, DType dtype, double a, double b);
double activate(op::Activation activation, double x);
double gate(op::Activation activation, double x, double y);

// In place. Scores that are all -infinity stay so.
void log_softmax(std::span<double> scores, bool hidden_is_nan);

using Kernel = void (*)(const Step&, const Plan&);

// Null if there is none.
Kernel find_kernel(std::string_view op);

// Each lies in the file that is named as its op's header in ir/ops/.
void rotary(const Step& step, const Plan& plan);
void rope(const Step& step, const Plan& plan);
void remember(const Step& step, const Plan& plan);
void attention(const Step& step, const Plan& plan);
void depthwise(const Step& step, const Plan& plan);
void relative_attention(const Step& step, const Plan& plan);
void unary(const Step& step, const Plan& plan);
void gated(const Step& step, const Plan& plan);
void binary(const Step& step, const Plan& plan);
void math(const Step& step, const Plan& plan);
void fake_quantize(const Step& step, const Plan& plan);
void where(const Step& step, const Plan& plan);
void patches(const Step& step, const Plan& plan);
void pool(const Step& step, const Plan& plan);
void transpose(const Step& step, const Plan& plan);
void narrow(const Step& step, const Plan& plan);
void overwrite(const Step& step, const Plan& plan);
void expand(const Step& step, const Plan& plan);
void concat(const Step& step, const Plan& plan);
void iota(const Step& step, const Plan& plan);
void gather(const Step& step, const Plan& plan);
void scatter(const Step& step, const Plan& plan);
void linear(const Step& step, const Plan& plan);
void embed(const Step& step, const Plan& plan);
void route(const Step& step, const Plan& plan);
void mixture(const Step& step, const Plan& plan);
void norm(const Step& step, const Plan& plan);
void matmul(const Step& step, const Plan& plan);
void attend(const Step& step, const Plan& plan);
void causal_conv(const Step& step, const Plan& plan);
void gated_delta(const Step& step, const Plan& plan);
void reduce(const Step& step, const Plan& plan);
void cumulate(const Step& step, const Plan& plan);
void softmax(const Step& step, const Plan& plan);
void top_k(const Step& step, const Plan& plan);
void wide_binary(const Step& step, const Plan& plan);
void wide_cumulate(const Step& step, const Plan& plan);
void sample(const Step& step, const Plan& plan);
void adjust(const Step& step, const Plan& plan);
void pool_tail(const Step& step, const Plan& plan);
void score(const Step& step, const Plan& plan);
void slice(const Step& step, const Plan& plan);
void unfold(const Step& step, const Plan& plan);
void take_rows(const Step& step, const Plan& plan);
void pool_rows(const Step& step, const Plan& plan);

}  // namespace ingot::reference
