#version 450
// One Move of runtime/walk.h.
#include "common/prelude.glsl"

const uint AXES = 8;
layout(push_constant) uniform Parameters { uint spans[8]; uint strides[16]; uint from, to; };
#include "common/walk.glsl"
INPUT(0, uint, x);
OUTPUT(1, uint, y);

void main() {
  FOR_EACH(i, walk_places()) y[to + walk_position(1, i)] = x[from + walk_position(0, i)];
}
