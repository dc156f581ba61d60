// Matrix units take weights as f16, whose range is narrower than that of bf16 or of the integer formats.
#pragma once

#include <cmath>

#include "quant/packing.h"

namespace ingot::gpu {

struct WeightRange {
  float largest = 0;              // for an integer format, a bound on what its scales or its offsets give
  float smallest_row = INFINITY;  // of bf16: the least that a row's largest weight is, zeros aside

  // Takes in one plane of these rows and of their panels.
  void measure(const PackedMatrix& matrix, Plane plane, int64_t first_row, int64_t rows);
  void merge(const WeightRange& other);

  // The bound leaves room for a scale's share and an offset together.
  bool fits_f16() const { return largest <= 32752; }
  // The power of two that lifts small rows out of f16's last digits. Most matrices need none.
  int lift() const;
};

}  // namespace ingot::gpu
