#include "ir/ops/products.h"

#include "ir/printer.h"

namespace ingot::op {

Types Matmul::infer(const Operands& in) const {
  in.expect_at_most(2);
  const Shape a = in.fixed(0), b = in.fixed(1);
  const size_t rank = a.size();
  if (rank < 2 || rank > kMostBatchAxes + 2 || b.size() != rank ||
      b[rank - (transposed ? 1 : 2)] != in.width(0)) {
    refuse("{} cannot multiply {}", to_string(a), to_string(b));
  }
  in.tensor(1);
  Shape shape;
  for (const Dim& dim : broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2}))
    shape.push_back(dim.offset);
  shape.insert(shape.end(), {a[rank - 2], b[rank - (transposed ? 2 : 1)]});
  return {fixed_type(DType::kF32, shape)};
}

Types Attend::infer(const Operands& in) {
  in.expect_at_most(kInputs);
  const Shape q = in.fixed(kQ), k = in.fixed(kK);
  if (q.size() != 4 || k.size() != 4 || k[1] == 0 || k[2] == 0 || q[2] % k[2] != 0) {
    refuse("the queries {} cannot attend to the keys {}", to_string(q), to_string(k));
  }
  in.expect(kK, {q[0], k[1], k[2], in.width(kQ)});
  in.expect(kV, {q[0], k[1], k[2], in.width(kV)});
  const std::vector<Dim> scores = {q[0], q[2], q[1], k[1]};
  if (in.has(kMask) && (in.fixed(kMask).size() != 4 || broadcast(in.tensor(kMask).shape, scores) != scores)) {
    refuse("the mask {} does not fit {} queries and {} keys", to_string(in.fixed(kMask)), q[1], k[1]);
  }
  return {fixed_type(DType::kF32, {q[0], q[1], q[2], in.width(kV)})};
}

}  // namespace ingot::op
