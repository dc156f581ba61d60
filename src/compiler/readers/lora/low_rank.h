// LoRA's arithmetic, done a row at a time as the file is written.
#pragma once

#include "compiler/readers/tensor_source.h"

namespace ingot {

// Adds scale * B A to a weight. The factors are as peft stores them.
struct LowRankUpdate {
  Source a;  // [rank, inputs...]
  Source b;  // [outputs, rank]
  float scale = 1;
  Source magnitude;           // DoRA's length for the weights of each output, or null
  bool inputs_first = false;  // whether the weight is [inputs, outputs], as in an embedding and in GPT-2

  bool fits(const TensorSource& weight) const;
};

// Its rows are float32, and are stored in the weight's own format unless that is an integer one.
Source updated(Source weight, LowRankUpdate update);

// Row indices[i] becomes row i of `rows`, which is as wide as the matrix.
Source with_rows_replaced(Source matrix, const std::vector<int64_t>& indices, Source rows);

}  // namespace ingot
