// Products of more than a few tokens on the matrix units, which take halves.
#pragma once

#include "backends/gpu/kernels/linear.h"

namespace ingot::gpu {

// Whoever keeps weights in f32 wants f32 arithmetic, which matrix units do not have.
bool suits_matrix_units(const Planner& planner, const Matrix& matrix);

// Whether the product would take the kernel for a few tiles of tokens, matmul_direct.
bool suits_direct(const Planner& planner, const Matrix& matrix, const Product& product);

// As multiply() and expert_tile_rows(), for a matrix that suits them.
void multiply_on_matrix_units(Planner& planner, const Matrix& matrix, Product product);
int64_t tile_rows_on_matrix_units(const Planner& planner, const Matrix& matrix, int64_t rows);

}  // namespace ingot::gpu
