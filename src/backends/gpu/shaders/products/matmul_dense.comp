#version 450
// Products of activations, with a walk over the matrices of a, b and y. A work group of 128 takes 32 rows and 64
// columns at a time, and each invocation 4 of both.
#include "common/prelude.glsl"

const uint AXES = 4;
layout(push_constant) uniform Parameters {
  uint spans[4];
  uint strides[12];
  uint rows, columns, depth, a_start, a_stride, b_stride, y_start, y_stride;
};
#include "common/walk.glsl"
layout(constant_id = 3) const bool TRANSPOSED = false;
INPUT(0, float, a);
INPUT(1, float, b);
OUTPUT(2, float, y);

const uint TILE_ROWS = 32, TILE_COLUMNS = 64, TILE_DEPTH = 16;
// [k][four rows] and [k][four columns]; the padding spreads k over the banks.
const uint A_QUADS = TILE_ROWS / 4 + 1, B_QUADS = TILE_COLUMNS / 4 + 1;
shared vec4 a_tile[TILE_DEPTH * A_QUADS];
shared vec4 b_tile[TILE_DEPTH * B_QUADS];

void main() {
  uint across = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS, down = (rows + TILE_ROWS - 1) / TILE_ROWS;
  for (uint tile = gl_WorkGroupID.x; tile < walk_places() * down * across; tile += gl_NumWorkGroups.x) {
    uint matrix = tile / across / down;
    uint first_row = tile / across % down * TILE_ROWS, first_column = tile % across * TILE_COLUMNS;
    uint a_at = a_start + walk_position(0, matrix), b_at = walk_position(1, matrix);
    vec4 sums[4];
    UNROLLED(r, 4) sums[r] = vec4(0.0);

    for (uint first = 0; first < depth; first += TILE_DEPTH) {
      barrier();
      uint k = first + thread % TILE_DEPTH;
      vec4 quad = vec4(0.0);
      if (k < depth) UNROLLED(r, 4) quad[r] = a[a_at + min(first_row + thread / TILE_DEPTH * 4 + r, rows - 1) * a_stride + k];
      a_tile[thread % TILE_DEPTH * A_QUADS + thread / TILE_DEPTH] = quad;
      // Neighbouring invocations read neighbouring memory.
      for (uint i = thread; i < TILE_DEPTH * TILE_COLUMNS / 4; i += THREADS) {
        uint deep = TRANSPOSED ? i % TILE_DEPTH : i / (TILE_COLUMNS / 4), wide = TRANSPOSED ? i / TILE_DEPTH : i % (TILE_COLUMNS / 4);
        k = first + deep;
        quad = vec4(0.0);
        if (k < depth) UNROLLED(c, 4) {
          uint column = min(first_column + wide * 4 + c, columns - 1);
          quad[c] = b[b_at + (TRANSPOSED ? column * b_stride + k : k * b_stride + column)];
        }
        b_tile[deep * B_QUADS + wide] = quad;
      }
      barrier();
      UNROLLED(deep, TILE_DEPTH) {
        vec4 left = a_tile[deep * A_QUADS + thread / 16], right = b_tile[deep * B_QUADS + thread % 16];
        UNROLLED(r, 4) sums[r] += left[r] * right;
      }
    }

    uint y_at = y_start + walk_position(2, matrix);
    UNROLLED(r, 4) UNROLLED(c, 4) {
      uint row = first_row + thread / 16 * 4 + r, column = first_column + thread % 16 * 4 + c;
      if (row < rows && column < columns) y[y_at + row * y_stride + column] = sums[r][c];
    }
  }
}
