#pragma once

#include "compiler/readers/tensor_source.h"

namespace ingot {

// The columns of a matrix as float32 rows. It holds the whole matrix from the first read until release().
Source transposed(Source matrix);

}  // namespace ingot
