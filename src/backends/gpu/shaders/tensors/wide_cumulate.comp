#version 450
// x is [outer, size, inner], and an invocation takes one line.
#include "common/prelude.glsl"
#include "tensors/wide.glsl"

layout(push_constant) uniform Parameters { uint lines, size, inner; };
INPUT(0, uint, x_low);
INPUT(1, uint, x_high);
OUTPUT(2, uint, y_low);
OUTPUT(3, uint, y_high);

void main() {
  FOR_EACH(line, lines) {
    uvec2 total = uvec2(0, 0);
    for (uint place = 0; place < size; ++place) {
      uint at = (line / inner * size + place) * inner + line % inner;
      uvec2 value = uvec2(x_low[at], x_high[at]);
      total = place == 0 ? value : combine(total, value);
      y_low[at] = total.x;
      y_high[at] = total.y;
    }
  }
}
