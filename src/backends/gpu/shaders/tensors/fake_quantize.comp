#version 450
#include "common/prelude.glsl"
#include "common/special.glsl"

const uint AXES = 7;
layout(push_constant) uniform Parameters { uint spans[7]; uint strides[21]; float least, most; };
#include "common/walk.glsl"
INPUT(0, float, x);
INPUT(1, float, scales);
INPUT(2, float, zeros);
OUTPUT(3, float, y);

void main() {
  FOR_EACH(i, walk_places()) {
    float scale = scales[walk_position(1, i)], zero = zeros[walk_position(2, i)];
    precise float factor = 1.0 / scale;
    precise float level = x[walk_position(0, i)] * factor;
    y[i] = is_nan(level) ? level : clamp(roundEven(level), least - zero, most - zero) * scale;
  }
}
