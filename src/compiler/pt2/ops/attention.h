// Attention that a model spells out, or that PyTorch has decomposed, is followed op by op from the product of
// queries and keys. If it gets through a softmax to a product with values, that product becomes one `attend`.
#pragma once

#include "compiler/pt2/arrays/products.h"
#include "compiler/pt2/ops/op_call.h"

namespace ingot::pt2 {

struct Scores {
  Attention attention;  // its arrays have the whole batch, in whatever shape
  Sizes batch;          // the shape of the batch that tells the most about its heads
  bool normalized = false;
  // PyTorch looks for the rows that see no key, to give them zeros. This is a step of that search.
  enum Search : uint8_t { kNone, kIsHidden, kIsSeen, kSeesAny, kSeesNone } search = kNone;
};

// What the call's result is to attention; null if nothing.
std::shared_ptr<const Scores> follow_scores(const OpCall& call, const Array& result);

// matmul(a, b), as attention if it is that.
Array matmul_or_attend(const Array& a, const Array& b);

}  // namespace ingot::pt2
