#version 450
// Readies the input of matmul_matrix: applies the norm, and turns each row into f16 times a power of two, so
// that activations beyond 65504 survive. Those powers go to `y`.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#define TAKES_IMAGES
#include "products/linear.glsl"

layout(constant_id = 18) const uint CHANNELS = 0;
#include "products/linear_input.glsl"

OUTPUT(11, uvec2, halves);

void main() {
  for (uint token = gl_WorkGroupID.x; token < tokens; token += gl_NumWorkGroups.x) {
    vec2 measures = measure_row(token);
    vec4 quads[THREAD_QUADS];
    vec4 sizes = vec4(1e-20);
    FOR_EACH_QUAD(quad) {
      quads[turn] = CHANNELS > 0 ? load_patch(origin_of(token), quad) : load_normed(token, quad, measures);
      sizes = max(sizes, abs(quads[turn]));
    }
    int exponent;
    frexp(group_max(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w))), exponent);
    FOR_EACH_QUAD(quad) {
      vec4 values = quads[turn] * ldexp(1.0, 14 - exponent);
      if (QUANTIZED) values = values.xzyw;  // the order in which codes unpack fastest
      halves[token * ROW_QUADS + quad] = uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
    }
    if (thread == 0) y[token] = ldexp(1.0, exponent - 14);
  }
}
