#version 450
// `unary`, and `gated` as well.
#include "common/prelude.glsl"
#include "common/activation.glsl"

layout(constant_id = 2) const uint ACTIVATION = 0;
layout(constant_id = 3) const bool GATED = false;
layout(push_constant) uniform Parameters { uint count; float scale, shift; };
INPUT(0, float, x);
OUTPUT(1, float, y);

void main() {
  FOR_EACH(i, count) {
    y[i] = GATED ? activate(ACTIVATION, x[2 * i]) * gate_partner(ACTIVATION, x[2 * i + 1]) : activate(ACTIVATION, x[i] * scale + shift);
  }
}
