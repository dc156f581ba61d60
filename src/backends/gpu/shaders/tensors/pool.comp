#version 450
#include "common/prelude.glsl"
#include "common/special.glsl"
#include "tensors/window.glsl"

layout(constant_id = 2) const bool MAXIMUM = false;
layout(constant_id = 3) const bool WEIGHTED = false;
INPUT(1, float, weights);
OUTPUT(2, float, y);

void main() {
  FOR_EACH(i, count) {
    float result = MAXIMUM ? -infinity() : 0.0;
    for (uint tap = 0; tap < taps; ++tap) {
      uint pixel = pixel_of(i / channels, tap);
      if (pixel == PADDING) continue;
      float value = x[pixel + i % channels];
      if (MAXIMUM) {
        if (is_nan(value) || value > result) result = value;
      } else {
        result += WEIGHTED ? value * weights[tap * channels + i % channels] : value;
      }
    }
    y[i] = result;
  }
}
