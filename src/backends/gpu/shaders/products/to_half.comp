#version 450
// Readies the input of matmul_matrix: applies the norm, and turns each row into f16 times a power of two, so
// that activations beyond 65504 survive. Those powers go to `y`.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#define TAKES_IMAGES
#include "products/linear.glsl"

layout(constant_id = 18) const uint CHANNELS = 0;
// Whether an invocation takes a row, of few columns and without a norm, by itself.
layout(constant_id = 19) const bool ALONE = false;
layout(constant_id = 20) const uint TURNS = 1;  // for matmul_direct, so many units are interleaved, eight columns at a time
#include "products/linear_input.glsl"

OUTPUT(11, uvec2, halves);

vec4 load(uint token, uint quad, vec2 measures) {
  return CHANNELS > 0 ? load_patch(origin_of(token), quad) : load_normed(token, quad, measures);
}

float largest_of(vec4 sizes) { return max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)); }

void store(uint token, uint quad, vec4 unscaled, int exponent) {
  vec4 values = unscaled * ldexp(1.0, 14 - exponent);
  if (QUANTIZED) values = values.xzyw;  // the order in which codes unpack fastest
  uint unit = quad / UNIT_QUADS, word = (unit / TURNS * UNIT_QUADS + quad % UNIT_QUADS) / 2 * TURNS + unit % TURNS;
  halves[token * ROW_QUADS + (TURNS == 1 ? quad : 2 * word + quad % 2)] = uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
  if (quad == 0) y[token] = ldexp(1.0, exponent - 14);
}

void convert_alone(uint token) {
  const uint OWN_QUADS = ALONE ? ROW_QUADS : 1;
  vec4 quads[OWN_QUADS];
  vec4 sizes = vec4(1e-20);
  UNROLLED(quad, OWN_QUADS) {
    quads[quad] = load(token, quad, vec2(0.0, 1.0));
    sizes = max(sizes, abs(quads[quad]));
  }
  int exponent;
  frexp(largest_of(sizes), exponent);
  UNROLLED(quad, OWN_QUADS) store(token, quad, quads[quad], exponent);
}

void convert_together(uint token) {
  vec2 measures = measure_row(token);
  vec4 quads[THREAD_QUADS];
  vec4 sizes = vec4(1e-20);
  FOR_EACH_QUAD(quad) {
    quads[turn] = load(token, quad, measures);
    sizes = max(sizes, abs(quads[turn]));
  }
  int exponent;
  frexp(group_max(largest_of(sizes)), exponent);
  FOR_EACH_QUAD(quad) store(token, quad, quads[turn], exponent);
}

void main() {
  if (ALONE) {
    for (uint token = gl_GlobalInvocationID.x; token < tokens; token += gl_NumWorkGroups.x * THREADS) convert_alone(token);
  } else {
    for (uint token = gl_WorkGroupID.x; token < tokens; token += gl_NumWorkGroups.x) convert_together(token);
  }
}
