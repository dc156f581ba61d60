// Ways to read and write a tensor one element at a time.
#pragma once

#include <functional>

#include "runtime/host_backend.h"

namespace ingot::reference {

// A place has an index for each axis. Tensors of either type are broadcast to it.
int64_t offset_of(const Tensor& tensor, const Shape& place);
double element(const Tensor& tensor, const Shape& place);
void set_element(const Tensor& tensor, const Shape& place, double value);
void for_places(const Shape& shape, const std::function<void(const Shape&)>& visit);
void fill_places(const Tensor& tensor, const std::function<double(const Shape&)>& value);

inline double at(const Tensor& tensor, int64_t row, int64_t column) {
  return floats(tensor)[row * tensor.width() + column];
}

// Sets each element of the step's result to value(row, column).
void fill_rows(const Step& step, auto value) {
  const Tensor& result = step.outputs[0];
  float* out = floats(result);
  for (int64_t row = 0; row < result.rows(); ++row) {
    for (int64_t column = 0; column < result.width(); ++column)
      *out++ = static_cast<float>(value(row, column));
  }
}

}  // namespace ingot::reference
