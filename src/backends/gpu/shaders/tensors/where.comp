#version 450
#include "common/prelude.glsl"

const uint AXES = 8;
layout(push_constant) uniform Parameters { uint spans[8]; uint strides[24]; };
#include "common/walk.glsl"
INPUT(0, uint, condition);
INPUT(1, uint, a);
INPUT(2, uint, b);
OUTPUT(3, uint, y);

void main() {
  FOR_EACH(i, walk_places()) y[i] = condition[walk_position(0, i)] != 0 ? a[walk_position(1, i)] : b[walk_position(2, i)];
}
