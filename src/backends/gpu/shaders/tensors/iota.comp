#version 450
#include "common/prelude.glsl"

layout(push_constant) uniform Parameters { uint count, start, stride; };
OUTPUT(0, uint, y);

void main() {
  FOR_EACH(i, count) y[i] = start + i * stride;
}
