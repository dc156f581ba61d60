// What the kernels of `fused_linear` share: its constants, its bindings and its epilogue. A "feature" is a row
// of the matrix; an "output" is a column of the result, which takes two features if GATED.
#include "activation.glsl"
#include "weights.glsl"

layout(constant_id = 6) const bool NORMED = false;
layout(constant_id = 7) const bool CENTRED = false;
layout(constant_id = 8) const bool SHIFTED = false;
layout(constant_id = 9) const bool BIASED = false;
layout(constant_id = 10) const uint ACTIVATION = 0;
layout(constant_id = 11) const bool GATED = false;
layout(constant_id = 12) const bool RESIDUAL = false;
const uint PAIRED = GATED ? 2 : 1;

layout(push_constant) uniform Parameters {
  uint tokens;
  uint outputs;       // of this part of the matrix
  uint first_output;  // where they start in the result
  uint y_width;
  float epsilon;
  uint splits;
};
INPUT(5, float, bias);
INPUT(6, float, residual);
OUTPUT(9, float, y);

struct Addends {
  vec2 bias;
  float residual;
};

Addends load_addends(uint token, uint column) {
  uint feature = (first_output + column) * PAIRED;
  return Addends(BIASED ? vec2(bias[feature], bias[feature + PAIRED - 1]) : vec2(0.0),
                 RESIDUAL ? residual[token * y_width + first_output + column] : 0.0);
}

// `sums` are the output's features; the second counts only if GATED.
void store_output(uint token, uint column, vec2 sums, Addends addends) {
  sums += addends.bias;
  y[token * y_width + first_output + column] = activate(ACTIVATION, sums.x) * (GATED ? sums.y : 1.0) + addends.residual;
}
