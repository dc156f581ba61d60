#version 450
// Sums the parts of a product whose columns were split, and applies the epilogue.
#include "common/prelude.glsl"
#include "products/linear.glsl"

INPUT(3, float, parts);  // [splits, tokens, features]

void main() {
  FOR_EACH(i, tokens * outputs) {
    uint token = i / outputs, column = i % outputs;
    Addends addends = load_addends(token, column);
    vec2 sums = vec2(0.0);
    for (uint split = 0; split < splits; ++split) {
      UNROLLED(p, PAIRED) sums[p] += parts[(split * tokens * outputs + i) * PAIRED + p];
    }
    store_output(token, column, sums, addends);
  }
}
