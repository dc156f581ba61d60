#version 450
// Copies a run of columns from each row (`slice`), or from chosen rows (`take_rows`).
#include "common/prelude.glsl"

layout(constant_id = 2) const bool CHOSEN = false;
layout(push_constant) uniform Parameters { uint count, width, start, x_rows, x_width; };
INPUT(0, float, x);
INPUT(1, uint, chosen);
OUTPUT(2, float, y);

void main() {
  FOR_EACH(i, count) {
    uint row = CHOSEN ? chosen[i / width] : i / width;
    y[i] = row < x_rows ? x[row * x_width + start + i % width] : 0.0;
  }
}
