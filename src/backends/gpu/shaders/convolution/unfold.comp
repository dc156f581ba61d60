#version 450
#include "common/prelude.glsl"

// All in elements: a window is one run of x, which may stick out at either end.
layout(push_constant) uniform Parameters { uint count, window, stride, before, x_count; };
INPUT(0, float, x);
OUTPUT(1, float, y);

void main() {
  FOR_EACH(i, count) {
    uint at = i / window * stride + i % window - before;
    y[i] = at < x_count ? x[at] : 0.0;
  }
}
