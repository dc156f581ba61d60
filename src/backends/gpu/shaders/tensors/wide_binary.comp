#version 450
#include "common/prelude.glsl"
#include "tensors/wide.glsl"

layout(push_constant) uniform Parameters { uint count; };
INPUT(0, uint, a_low);
INPUT(1, uint, a_high);
INPUT(2, uint, b_low);
INPUT(3, uint, b_high);
OUTPUT(4, uint, y_low);
OUTPUT(5, uint, y_high);

void main() {
  FOR_EACH(i, count) {
    uvec2 result = combine(uvec2(a_low[i], a_high[i]), uvec2(b_low[i], b_high[i]));
    y_low[i] = result.x;
    y_high[i] = result.y;
  }
}
