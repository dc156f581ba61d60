// The input of `fused_linear` and its norm, four columns at a time and padded with zeros.

#define QUAD_INPUT(index, name)                                                            \
  layout(binding = index) readonly buffer name##_floats_block { float name##_floats[]; };  \
  layout(binding = index) readonly buffer name##_quads_block { vec4 name##_quads[]; };     \
  vec4 load_##name(uint row, uint quad) {                                                  \
    if (COLUMNS == PADDED_COLUMNS) return name##_quads[row * (COLUMNS / 4) + quad];        \
    vec4 values = vec4(0.0);                                                               \
    if (COLUMNS % 4 == 0) {                                                                \
      if (quad < COLUMNS / 4) values = name##_quads[row * (COLUMNS / 4) + quad];           \
      return values;                                                                       \
    }                                                                                      \
    UNROLLED(j, 4) {                                                                       \
      if (4 * quad + j < COLUMNS) values[j] = name##_floats[row * COLUMNS + 4 * quad + j]; \
    }                                                                                      \
    return values;                                                                         \
  }
QUAD_INPUT(3, x)
QUAD_INPUT(7, gain)
QUAD_INPUT(8, shift)

#ifdef TAKES_IMAGES
#include "convolution/window.glsl"

vec4 load_patch(uvec4 origin, uint quad) {
  const uint DEPTH = CHANNELS == 0 ? 1 : CHANNELS, AT_ONCE = CHANNELS % 4 == 0 ? 4 : 1;
  vec4 values = vec4(0.0);
  UNROLLED(j, 4 / AT_ONCE) {
    uint column = 4 * quad + j, pixel = pixel_of(origin, column / DEPTH), at = pixel * DEPTH + column % DEPTH;
    if (column >= COLUMNS || pixel == OUTSIDE_IMAGE) continue;
    if (AT_ONCE == 4) {
      values = x_quads[at / 4];
    } else {
      values[j] = x_floats[at];
    }
  }
  return values;
}
#endif

const uint ROW_QUADS = PADDED_COLUMNS / 4;
const uint THREAD_QUADS = (ROW_QUADS + THREADS - 1) / THREADS;
// Shares a row's quads among the work group.
#define FOR_EACH_QUAD(quad) \
  [[unroll]] for (uint turn = 0, quad = thread; turn < THREAD_QUADS; ++turn, quad += THREADS) if (quad < ROW_QUADS)

// A row's mean, and the factor that gives it unit variance. The whole work group calls this.
vec2 measure_row(uint token) {
  if (!NORMED) return vec2(0.0, 1.0);
  float mean = 0.0, square = 0.0;
  if (CENTRED) {
    FOR_EACH_QUAD(quad) mean += dot(load_x(token, quad), vec4(1.0));
    mean = group_sum(mean) / float(COLUMNS);
  }
  FOR_EACH_QUAD(quad) {
    vec4 centred = (load_x(token, quad) - mean) * vec4(lessThan(4 * quad + uvec4(0, 1, 2, 3), uvec4(COLUMNS)));
    square += dot(centred, centred);
  }
  return vec2(mean, inversesqrt(group_sum(square) / float(COLUMNS) + epsilon));
}

vec4 load_normed(uint token, uint quad, vec2 measures) {
  vec4 values = load_x(token, quad);
  if (NORMED) values = (values - measures.x) * measures.y * load_gain(0, quad);
  return SHIFTED ? values + load_shift(0, quad) : values;
}
