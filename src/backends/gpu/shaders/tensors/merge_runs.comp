#version 450
// One round of a merge sort, for a `top_k` that keeps many. Each element looks for its place in the neighbouring run.
#include "common/prelude.glsl"
#include "tensors/ranking.glsl"

// The result keeps the first `count` of each row.
layout(push_constant) uniform Parameters { uint elements, width, run, count; };
INPUT(0, uint, x);
INPUT(1, uint, origins);  // where each was at first; absent while the runs have one element
OUTPUT(2, uint, values);
OUTPUT(3, uint, places);

void main() {
  FOR_EACH(i, elements) {
    uint start = i / width * width, at = i % width;
    uint neighbour = min((at / run ^ 1u) * run, width), low = neighbour, high = min(neighbour + run, width);
    while (low < high) {
      uint middle = (low + high) / 2;
      if (precedes(uvec2(merit(x[start + middle]), middle), uvec2(merit(x[i]), at))) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    uint rank = at - at / run % 2 * run + low - neighbour;
    if (rank >= count) continue;
    values[i / width * count + rank] = x[i];
    places[i / width * count + rank] = run == 1 ? at : origins[i];
  }
}
