#version 450
#include "prelude.glsl"

layout(constant_id = 2) const uint ARITHMETIC = 0;  // an op::Arithmetic
layout(push_constant) uniform Parameters { uvec4 shape, a_strides, b_strides; uint count; };
INPUT(0, float, a);
INPUT(1, float, b);
OUTPUT(2, float, y);

uint index(uvec4 at, uvec4 strides) {
  uvec4 steps = at * strides;
  return steps.x + steps.y + steps.z + steps.w;
}

void main() {
  FOR_EACH(i, count) {
    uvec4 at = uvec4(i / (shape.y * shape.z * shape.w), i / (shape.z * shape.w), i / shape.w, i) % shape;
    float left = a[index(at, a_strides)];
    float right = b[index(at, b_strides)];
    y[i] = ARITHMETIC == 0 ? left + right : ARITHMETIC == 1 ? left - right : ARITHMETIC == 2 ? left * right : left / right;
  }
}
