#include "ir/ops/products.h"

namespace ingot::op {
namespace {

// Of a float tensor. Unlike Operands::width(), it may vary.
const Dim& last_size(const Operands& in, size_t index) {
  if (in.tensor(index).shape.back() == 0) refuse("input {} needs a positive last dimension", index);
  return in.shape(index).back();
}

}  // namespace

Types Matmul::infer(const Operands& in) const {
  in.expect_at_most(2);
  const Sizes &a = in.shape(0), &b = in.shape(1);
  const size_t rank = a.size();
  if (rank < 2 || rank > kMostBatchAxes + 2 || b.size() != rank ||
      !may_equal(b[rank - (transposed ? 1 : 2)], in.tensor(0).shape.back())) {
    refuse("{} cannot multiply {}", to_string(a), to_string(b));
  }
  in.tensor(1);
  Sizes shape = in.broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  shape.insert(shape.end(), {a[rank - 2], b[rank - (transposed ? 2 : 1)]});
  return {checked_type(DType::kF32, shape)};
}

Types Attend::infer(const Operands& in) {
  in.expect_at_most(kInputs);
  const Sizes &q = in.shape(kQ), &k = in.shape(kK);
  if (q.size() != 4 || k.size() != 4 || k[1] == 0 || k[2] == 0 ||
      !may_equal(Formula::apply("%", {q[2], k[2]}), 0)) {
    refuse("the queries {} cannot attend to the keys {}", to_string(q), to_string(k));
  }
  in.expect_like(kK, {q[0], k[1], k[2], last_size(in, kQ)});
  in.expect_like(kV, {q[0], k[1], k[2], last_size(in, kV)});
  const Sizes scores = {q[0], q[2], q[1], k[1]};
  if (in.has(kMask) &&
      (in.shape(kMask).size() != 4 || !may_equal(in.broadcast(in.tensor(kMask).shape, scores), scores))) {
    refuse("the mask {} does not fit {} queries and {} keys", to_string(in.shape(kMask)), q[1].text(),
           k[1].text());
  }
  return {checked_type(DType::kF32, {q[0], q[1], q[2], last_size(in, kV)})};
}

}  // namespace ingot::op
