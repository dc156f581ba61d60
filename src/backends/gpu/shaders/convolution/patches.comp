#version 450
#include "common/prelude.glsl"

layout(push_constant) uniform Parameters {
  uint count, channels, taps;
  uint height, width, down, across, taps_across, stride_down, stride_across, dilation_down, dilation_across, above, left;
};
#include "convolution/window.glsl"
INPUT(0, float, x);
OUTPUT(1, float, y);

void main() {
  FOR_EACH(i, count) {
    uint pixel = pixel_of(origin_of(i / channels / taps), i / channels % taps);
    y[i] = pixel == OUTSIDE_IMAGE ? 0.0 : x[pixel * channels + i % channels];
  }
}
