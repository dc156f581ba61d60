// What the kernels of `fused_linear` share: its constants, its bindings and its epilogue. A "feature" is a row
// of the matrix; an "output" is a column of the result, which takes two features if GATED.
#include "common/activation.glsl"
#include "products/weights.glsl"

layout(constant_id = 8) const bool NORMED = false;
layout(constant_id = 9) const bool CENTRED = false;
layout(constant_id = 10) const bool SHIFTED = false;
layout(constant_id = 11) const bool BIASED = false;
layout(constant_id = 12) const uint ACTIVATIONS = 0;
layout(constant_id = 13) const bool GATED = false;
layout(constant_id = 14) const bool RESIDUAL = false;
layout(constant_id = 15) const uint EXPERT_ROWS = 0;  // if positive, the product is routed
layout(constant_id = 16) const bool GATHERS = false;
layout(constant_id = 17) const uint SOURCE_ROUTES = 0;  // if positive, this many rows in turn gather the same one
const uint ACTIVATION = ACTIVATIONS % 256, AFTER = ACTIVATIONS / 256;  // before and after the residual
const uint PAIRED = GATED ? 2 : 1;

layout(push_constant) uniform Parameters {
  uint tokens;
  uint part_start, part_rows;  // of the matrix
  uint y_width;
  float epsilon;
  uint splits;
  uint tiles, tile_rows;
#ifdef TAKES_IMAGES  // whose patches are the tokens, if the shader's CHANNELS are not 0
  uint height, width, down, across, taps_across, stride_down, stride_across, dilation_down, dilation_across, above, left;
#endif
};
INPUT(5, float, bias);
INPUT(6, float, residual);
INPUT(9, uint, routing);  // the expert of each tile of rows, then the source of each row
OUTPUT(10, float, y);

// What this part of the matrix gives, and where that starts in the result.
uint outputs = part_rows / PAIRED;
uint first_output = part_start / PAIRED;
uint first_bias = part_start;

// Narrows the matrix to the expert that has this token. False if none of that expert lies in this part.
bool choose_expert(uint token) {
  if (EXPERT_ROWS == 0) return true;
  uint start = routing[token / tile_rows] * EXPERT_ROWS;
  uint first = max(start, part_start), end = min(start + EXPERT_ROWS, part_start + part_rows);
  row_zero = first - part_start;
  first_bias = first;
  first_output = (first - start) / PAIRED;
  outputs = (end - first) / PAIRED;
  return first < end;
}

// The row of the input that a token reads.
uint source_of(uint token) {
  if (SOURCE_ROUTES > 0) return token / max(SOURCE_ROUTES, 1);
  return GATHERS ? routing[tiles + token] : token;
}

struct Addends {
  vec2 bias;
  float residual;
};

Addends load_addends(uint token, uint column) {
  uint feature = first_bias + column * PAIRED;
  return Addends(BIASED ? vec2(bias[feature], bias[feature + PAIRED - 1]) : vec2(0.0),
                 RESIDUAL ? residual[token * y_width + first_output + column] : 0.0);
}

// `sums` are the output's features; the second counts only if GATED.
void store_output(uint token, uint column, vec2 sums, Addends addends) {
  sums += addends.bias;
  float result = activate(ACTIVATION, sums.x) * (GATED ? gate_partner(ACTIVATION, sums.y) : 1.0) + addends.residual;
  y[token * y_width + first_output + column] = activate(AFTER, result);
}
