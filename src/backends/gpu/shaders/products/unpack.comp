#version 450
// Writes a matrix out for a specialist to put in its own order: integers as codes and grids, and all else
// as weights. It knows no tables.
#include "common/prelude.glsl"
#include "products/weights.glsl"

layout(push_constant) uniform Parameters { uint quads; };
OUTPUT(3, vec4, levels);
OUTPUT(4, vec2, grids);  // for each 16 columns

void main() {
  FOR_EACH(i, quads) {
    Unit unit = load_unit(0, i / UNIT_QUADS);
    if (QUANTIZED && ENCODING != FP8) {
      levels[i] = vec4(uvec4(code_bytes(unit, i % UNIT_QUADS)) >> uvec4(0, 8, 16, 24) & 0xff);
      if (i % 4 == 0) grids[i / 4] = grid_of(unit, i % UNIT_QUADS / 4);
    } else {
      levels[i] = decode_quad(unit, i % UNIT_QUADS);
    }
  }
}
