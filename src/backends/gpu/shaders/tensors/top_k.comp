#version 450
// A work group takes one row at a time. Each round finds the best of what comes after the last round's winner.
#include "common/prelude.glsl"
#include "tensors/ranking.glsl"

layout(push_constant) uniform Parameters { uint rows, width, count; };
INPUT(0, uint, x);
OUTPUT(1, uint, values);
OUTPUT(2, uint, places);

shared uint best_ranks[THREADS];
shared uint best_places[THREADS];

void main() {
  for (uint row = gl_WorkGroupID.x; row < rows; row += gl_NumWorkGroups.x) {
    uvec2 winner = uvec2(0, 0);
    for (uint taken = 0; taken < count; ++taken) {
      uvec2 best = uvec2(0, width);
      for (uint place = thread; place < width; place += THREADS) {
        uvec2 candidate = uvec2(merit(x[row * width + place]), place);
        if ((taken == 0 || precedes(winner, candidate)) && precedes(candidate, best)) best = candidate;
      }
      barrier();
      for (uint reach = THREADS; reach > 0; reach /= 2) {
        if (thread < reach && reach < THREADS) {
          uvec2 other = uvec2(best_ranks[thread + reach], best_places[thread + reach]);
          if (precedes(other, best)) best = other;
        }
        if (thread < reach) {
          best_ranks[thread] = best.x;
          best_places[thread] = best.y;
        }
        barrier();
      }
      winner = uvec2(best_ranks[0], best_places[0]);
      if (thread == 0) {
        values[row * count + taken] = x[row * width + winner.y];
        places[row * count + taken] = winner.y;
      }
    }
  }
}
