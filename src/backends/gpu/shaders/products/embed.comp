#version 450
// A matrix that is too large for one binding comes in parts; the first also zeroes the ids that lie in none.
#include "common/prelude.glsl"
#include "products/weights.glsl"

layout(push_constant) uniform Parameters { uint tokens, first_row, rows, vocabulary; };
INPUT(3, uint, ids);
OUTPUT(4, float, y);

void main() {
  load_table();
  const uint QUADS = (COLUMNS + 3) / 4;
  FOR_EACH(i, tokens * QUADS) {
    uint token = i / QUADS, quad = i % QUADS;
    uint row = ids[token] - first_row;
    if (row >= rows && (first_row > 0 || ids[token] < vocabulary)) continue;
    vec4 values = row < rows ? decode_quad(load_unit(row, quad / UNIT_QUADS), quad % UNIT_QUADS) : vec4(0.0);
    UNROLLED(j, 4) {
      if (4 * quad + j < COLUMNS) y[token * COLUMNS + 4 * quad + j] = values[j];
    }
  }
}
