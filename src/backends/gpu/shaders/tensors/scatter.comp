#version 450
// y already holds x. Unless the places are DISTINCT, an invocation takes all the updates of one line, so that equal indices
// need no atomics.
#include "common/prelude.glsl"
#include "tensors/running.glsl"
#include "tensors/selection.glsl"

layout(constant_id = 4) const bool ACCUMULATE = false;
layout(constant_id = 5) const bool DISTINCT = false;
INPUT(1, uint, updates);
layout(binding = 2) restrict buffer y_block { uint y[]; };

void main() {
  FOR_EACH(item, count) {
    uint column = item % inner, outer = DISTINCT ? item / inner / chosen : item / inner;
    uint first = DISTINCT ? item / inner % chosen : 0;
    for (uint row = first; row < (DISTINCT ? first + 1 : chosen); ++row) {
      uint place = place_in_x(outer, row, column);
      if (place == OUTSIDE) continue;
      uint value = updates[(outer * chosen + row) * inner + column];
      y[place] = ACCUMULATE ? running(y[place], value) : value;
    }
  }
}
