#version 450
// `fused_pool`. An invocation takes one channel of a window, or if WIDE four.
#include "common/prelude.glsl"
#include "common/activation.glsl"
#include "common/special.glsl"

layout(constant_id = 2) const bool MAXIMUM = false;
layout(constant_id = 3) const bool WEIGHTED = false;
layout(constant_id = 4) const bool BIASED = false;
layout(constant_id = 5) const uint ACTIVATION = 0;
layout(constant_id = 6) const bool WIDE = false;  // then `count` and `channels` are in fours
layout(constant_id = 7) const uint TAPS_AT_ONCE = 1;  // of a row, which it divides
layout(push_constant) uniform Parameters {
  uint count, channels, taps;
  uint height, width, down, across, taps_across, stride_down, stride_across, dilation_down, dilation_across, above, left;
};
#include "convolution/window.glsl"
INPUT(0, float, x);
INPUT(0, vec4, x_quads);
INPUT(1, float, weights);
INPUT(1, vec4, weight_quads);
INPUT(2, float, bias);
OUTPUT(3, float, y);

void main() {
  const uint EACH = WIDE ? 4 : 1;
  FOR_EACH(i, count) {
    uvec4 origin = origin_of(i / channels);
    uint channel = i % channels;
    vec4 result = vec4(MAXIMUM ? -infinity() : 0.0);
    for (uint row = 0, tap = 0; tap < taps; ++row) {
      for (uint column = 0; column < taps_across; column += TAPS_AT_ONCE, tap += TAPS_AT_ONCE) UNROLLED(next, TAPS_AT_ONCE) {
        // Loads that need no branch are all under way at once.
        uint pixel = pixel_at(origin, row, column + next), at = (pixel == OUTSIDE_IMAGE ? 0 : pixel) * channels + channel;
        vec4 value = WIDE ? x_quads[at] : vec4(x[at]);
        if (WEIGHTED) value *= WIDE ? weight_quads[(tap + next) * channels + channel] : vec4(weights[(tap + next) * channels + channel]);
        UNROLLED(j, EACH) {
          if (pixel != OUTSIDE_IMAGE) result[j] = !MAXIMUM ? result[j] + value[j] : is_nan(value[j]) || value[j] > result[j] ? value[j] : result[j];
        }
      }
    }
    UNROLLED(j, EACH) y[i * EACH + j] = activate(ACTIVATION, BIASED ? result[j] + bias[channel * EACH + j] : result[j]);
  }
}
