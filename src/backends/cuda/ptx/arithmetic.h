// The instructions that only compute. Integers and truth values whose operands are constants are computed
// here and now, which is what specializes a shader and unrolls its loops.
#pragma once

#include "backends/cuda/ptx/types.h"

namespace ingot::ptx {

class Arithmetic {
 public:
  explicit Arithmetic(Writer& writer) : writer_(writer) {}

  // An operand of one word stands for as many as the result has. `is_exact` forbids fusing with a neighbour.
  Words apply(spv::Op op, const Type& result, const std::vector<Words>& operands, bool is_exact = false);
  // From GLSL.std.450.
  Words apply_function(uint32_t function, const Type& result, const std::vector<Words>& operands);
  // Over the lanes of a warp.
  Word reduce(spv::Op op, Word value);

  Word apply(spv::Op op, const Words& operands, bool is_half = false, bool is_exact = false);

 private:
  std::optional<Word> simplified(spv::Op op, const Words& in);

  Writer& writer_;
  std::map<uint32_t, Words> byte_products_;  // the operands of each, by its register
};

}  // namespace ingot::ptx
