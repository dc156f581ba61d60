#pragma once

#include <functional>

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

// In place. Scores that are all -infinity stay so.
void log_softmax(std::span<double> scores);

// A place has an index for each axis. Tensors of either type are broadcast to it.
int64_t offset_of(const Tensor& tensor, const Shape& place);
double element(const Tensor& tensor, const Shape& place);
void set_element(const Tensor& tensor, const Shape& place, double value);
void for_places(const Shape& shape, const std::function<void(const Shape&)>& visit);
void fill_places(const Tensor& tensor, const std::function<double(const Shape&)>& value);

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
void binary(const Step& step, const Plan& plan);
void math(const Step& step, const Plan& plan);
void where(const Step& step, const Plan& plan);
void transpose(const Step& step, const Plan& plan);
void narrow(const Step& step, const Plan& plan);
void overwrite(const Step& step, const Plan& plan);
void expand(const Step& step, const Plan& plan);
void concat(const Step& step, const Plan& plan);
void iota(const Step& step, const Plan& plan);
void gather(const Step& step, const Plan& plan);
void scatter(const Step& step, const Plan& plan);
void reduce(const Step& step, const Plan& plan);
void cumulate(const Step& step, const Plan& plan);
void softmax(const Step& step, const Plan& plan);
void top_k(const Step& step, const Plan& plan);
void matmul(const Step& step, const Plan& plan);
void attend(const Step& step, const Plan& plan);
void patches(const Step& step, const Plan& plan);
void pool(const Step& step, const Plan& plan);

}  // namespace ingot::reference
