#version 450
#include "common/prelude.glsl"

layout(constant_id = 2) const uint SIZE_TIME = 1;
layout(constant_id = 3) const uint SIZE_ACROSS = 1;
layout(push_constant) uniform Parameters { uint count, y_across, channels, x_time, x_across, x_channels, stride; };
INPUT(0, float, x);
INPUT(1, float, taps);
INPUT(2, float, bias);
OUTPUT(3, float, y);

void main() {
  FOR_EACH(i, count) {
    uint channel = i % channels;
    float sum = bias[channel];
    UNROLLED(tap, SIZE_TIME * SIZE_ACROSS) {
      // Places before the start wrap round, and so fail the same test as those after the end.
      uint time = i / channels / y_across * stride + tap / SIZE_ACROSS - SIZE_TIME / 2;
      uint across = i / channels % y_across * stride + tap % SIZE_ACROSS - SIZE_ACROSS / 2;
      if (time < x_time && across < x_across) {
        sum += taps[tap * channels + channel] * x[(time * x_across + across) * x_channels + channel % x_channels];
      }
    }
    y[i] = sum;
  }
}
