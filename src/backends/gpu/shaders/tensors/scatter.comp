#version 450
// y already holds x. An invocation takes all the updates of one line, so equal indices need no atomics.
#include "common/prelude.glsl"
#include "tensors/selection.glsl"

layout(constant_id = 2) const bool ACCUMULATE = false;
layout(constant_id = 3) const bool INTEGERS = false;
INPUT(1, uint, updates);
layout(binding = 2) restrict buffer y_block { uint y[]; };

void main() {
  FOR_EACH(line, count) {
    for (uint row = 0; row < chosen; ++row) {
      uint place = place_in_x(line / inner, row, line % inner);
      if (place == OUTSIDE) continue;
      uint value = updates[(line / inner * chosen + row) * inner + line % inner];
      if (ACCUMULATE) value = INTEGERS ? y[place] + value : floatBitsToUint(uintBitsToFloat(y[place]) + uintBitsToFloat(value));
      y[place] = value;
    }
  }
}
