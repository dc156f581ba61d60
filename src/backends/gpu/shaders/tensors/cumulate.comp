#version 450
// x is [outer, size, inner], and an invocation takes one line.
#include "common/prelude.glsl"

layout(constant_id = 2) const bool INTEGERS = false;
layout(push_constant) uniform Parameters { uint lines, size, inner; };
INPUT(0, uint, x);
OUTPUT(1, uint, y);

void main() {
  FOR_EACH(line, lines) {
    uint total = 0;
    for (uint place = 0; place < size; ++place) {
      uint at = (line / inner * size + place) * inner + line % inner;
      total = INTEGERS ? total + x[at] : floatBitsToUint(uintBitsToFloat(total) + uintBitsToFloat(x[at]));
      y[at] = total;
    }
  }
}
