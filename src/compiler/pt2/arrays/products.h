// The ops that tuned kernels run, on arrays.
#pragma once

#include "compiler/pt2/arrays/array.h"

namespace ingot::pt2 {

// The batch is all dimensions but the last two.
Sizes batch_of(const Array& x);
Array expand_batch(const Array& x, const Sizes& batch);
Array reshape_batch(const Array& x, const Sizes& batch);

// x * transpose(weight) + bias. A weight that is constant becomes a matrix, which can be quantized.
Array linear(const Array& x, const Array& weight, const std::optional<Array>& bias = {});
// As torch.matmul.
Array matmul(const Array& a, const Array& b);
// The same for reals of two or more dimensions, where a constant is no weight and must stay as it is.
Array multiply_matrices(Array a, Array b);
// Over the last dimension: RMSNorm, or LayerNorm if `centred`.
Array normalize(const Array& x, double epsilon, bool centred);

struct Attention {
  Array queries;  // [..., heads, queries, size]
  Array keys;     // [..., heads or a divisor, keys, size]
  double scale = 1;
  std::optional<Array> mask;  // is added to the scores
  bool causal = false;
  bool hidden_is_nan = false;  // for a query that sees no key
};
Array attend(const Attention& attention, Array values);

}  // namespace ingot::pt2
