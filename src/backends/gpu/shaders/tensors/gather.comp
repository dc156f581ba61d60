#version 450
#include "common/prelude.glsl"
#include "tensors/selection.glsl"

INPUT(1, uint, x);
OUTPUT(2, uint, y);

void main() {
  FOR_EACH(i, count) {
    uint place = place_in_x(i / inner / chosen, i / inner % chosen, i % inner);
    y[i] = place == OUTSIDE ? OUTSIDE : x[place];
  }
}
