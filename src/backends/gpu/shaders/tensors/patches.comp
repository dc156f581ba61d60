#version 450
#include "common/prelude.glsl"
#include "tensors/window.glsl"

OUTPUT(1, float, y);

void main() {
  FOR_EACH(i, count) {
    uint pixel = pixel_of(i / channels / taps, i / channels % taps);
    y[i] = pixel == PADDING ? 0.0 : x[pixel + i % channels];
  }
}
