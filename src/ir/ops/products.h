// Products of activations with one another.
#pragma once

#include "ir/op.h"

namespace ingot::op {

// matmul(a [..., m, k], b [..., k, n]) = [..., m, n]. Both have the same rank, and their batches broadcast.
struct Matmul {
  static constexpr const char* kName = "matmul";
  static constexpr size_t kMostBatchAxes = 4;
  bool transposed = false;  // b is [..., n, k]

  void fields(auto&& field) { field("transposed", transposed); }
  Types infer(const Operands& in) const;
};

// attend(q [batch, queries, heads, size], k [batch, keys, kv_heads, size], v [batch, keys, kv_heads, v_size],
// mask?) = [batch, queries, heads, v_size] is attention without state. The mask is added to the scaled
// scores; it has four axes, which broadcast to [batch, heads, queries, keys]. A query that sees no key gives
// zeros.
struct Attend {
  static constexpr const char* kName = "attend";
  enum Input : uint8_t { kQ, kK, kV, kMask, kInputs };
  float scale = 1;
  bool causal = false;         // query i sees the keys j <= i
  bool hidden_is_nan = false;  // a query that sees no key gives NaN instead

  void fields(auto&& field) {
    field("scale", scale);
    field("causal", causal);
    field("hidden_is_nan", hidden_is_nan);
  }
  static Types infer(const Operands& in);
};

}  // namespace ingot::op
