#version 450
// Sorts the routes by expert into tiles of TILE rows, for linear.glsl. Work group e fills the tiles of expert e,
// whose last is padded with token 0; one more group marks the tiles that are left over. The order within an
// expert varies from run to run, and no result depends on it.
#include "common/prelude.glsl"

layout(constant_id = 2) const uint EXPERTS = 8;
layout(constant_id = 3) const uint ACTIVE = 2;
layout(constant_id = 4) const uint TILE = 16;
layout(push_constant) uniform Parameters { uint routes, tiles; };
INPUT(0, uint, experts);
OUTPUT(1, uint, routing);  // the expert of each tile, then the token of each row
OUTPUT(2, uint, places);   // the row of each route

shared uint counts[EXPERTS];
shared uint first_tile, filled;

void main() {
  uint mine = gl_WorkGroupID.x;
  for (uint e = thread; e < EXPERTS; e += THREADS) counts[e] = 0;
  if (thread == 0) first_tile = filled = 0;
  barrier();
  for (uint route = thread; route < routes; route += THREADS) {
    if (experts[route] < mine) atomicAdd(counts[experts[route]], 1);
  }
  barrier();
  for (uint e = thread; e < mine; e += THREADS) atomicAdd(first_tile, (counts[e] + TILE - 1) / TILE);
  barrier();
  uint first_row = first_tile * TILE;
  for (uint route = thread; route < routes; route += THREADS) {
    if (min(experts[route], EXPERTS) != mine) continue;
    if (mine == EXPERTS) {  // no such expert, so any row will do
      places[route] = 0;
      continue;
    }
    uint row = first_row + atomicAdd(filled, 1);
    places[route] = row;
    routing[tiles + row] = route / ACTIVE;
  }
  barrier();
  uint end_tile = mine == EXPERTS ? tiles : first_tile + (filled + TILE - 1) / TILE;
  for (uint tile = first_tile + thread; tile < end_tile; tile += THREADS) routing[tile] = mine;
  for (uint row = first_row + filled + thread; mine < EXPERTS && row < end_tile * TILE; row += THREADS) {
    routing[tiles + row] = 0;
  }
}
