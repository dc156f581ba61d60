#version 450
// A work group picks one token's experts.
// `routing` is also what linear.glsl reads when each route is a tile of its own.
#include "common/prelude.glsl"
#include "common/activation.glsl"

layout(constant_id = 2) const uint ROUTED = 8;
layout(constant_id = 3) const uint CHOSEN = 2;
layout(constant_id = 4) const uint SHARED = 0;
const uint ACTIVE = CHOSEN + SHARED, STEP = 4, QUADS = (ROUTED + 4 * STEP - 1) / (4 * STEP) * STEP;

INPUT(0, float, logits);
OUTPUT(1, uint, routing);  // the expert of each route, then the token of each
OUTPUT(2, float, weights);

shared uint experts[CHOSEN];
shared float best[CHOSEN];

// Integers in the order of the floats. NaN has its place too, so every rank is taken exactly once.
uint key_of(float logit) {
  uint bits = floatBitsToUint(logit);
  return bits >> 31 == 1 ? max(~bits, 1) : bits | 0x80000000u;  // 0 is the padding
}

#ifdef SUBGROUPS

// One subgroup holds all the keys, and takes the largest out in each round.
void choose(uint start) {
  const uint LANE_KEYS = (ROUTED + LANES - 1) / LANES;
  uint mine[LANE_KEYS];
  UNROLLED(n, LANE_KEYS) mine[n] = n * LANES + lane < ROUTED ? key_of(logits[start + n * LANES + lane]) : 0;
  [[dont_unroll]] for (uint rank = 0; rank < CHOSEN; ++rank) {
    uint top = 0, expert = ROUTED;
    UNROLLED(n, LANE_KEYS) top = max(top, mine[n]);
    top = subgroupMax(top);
    UNROLLED(n, LANE_KEYS) expert = min(expert, mine[n] == top ? n * LANES + lane : ROUTED);
    expert = subgroupMin(expert);
    UNROLLED(n, LANE_KEYS) mine[n] = n * LANES + lane == expert ? 0 : mine[n];
    if (thread != 0) continue;
    experts[rank] = expert;
    best[rank] = uintBitsToFloat(top >> 31 == 1 ? top & 0x7fffffffu : ~top);
  }
}

#else

shared uvec4 keys[QUADS];

// Each expert counts those that beat it, which needs no rounds.
void choose(uint start) {
  for (uint quad = thread; quad < QUADS; quad += THREADS) {
    uvec4 four = uvec4(0);
    UNROLLED(j, 4) if (4 * quad + j < ROUTED) four[j] = key_of(logits[start + 4 * quad + j]);
    keys[quad] = four;
  }
  barrier();
  for (uint expert = thread; expert < ROUTED; expert += THREADS) {
    float logit = logits[start + expert];
    uint key = key_of(logit), rank = 0;
    // Unrolled in full, this would take longer to fetch than to run.
    [[dont_unroll]] for (uint first = 0; first < QUADS; first += STEP) UNROLLED(i, STEP) {
      uvec4 others = keys[first + i], earlier = uvec4(lessThan(4 * (first + i) + uvec4(0, 1, 2, 3), uvec4(expert)));
      uvec4 wins = uvec4(greaterThan(others, key - earlier));
      rank += wins.x + wins.y + wins.z + wins.w;
    }
    if (rank >= CHOSEN) continue;
    experts[rank] = expert;
    best[rank] = logit;
  }
}

#endif

void main() {
  uint token = gl_WorkGroupID.x, start = token * (ROUTED + SHARED);
  choose(start);
  barrier();
  if (thread >= ACTIVE) return;
  uint route = token * ACTIVE + thread;
  routing[gl_NumWorkGroups.x * ACTIVE + route] = token;
  if (thread < CHOSEN) {
    float total = 0.0;
    UNROLLED(i, CHOSEN) total += exp(best[i] - best[0]);
    routing[route] = experts[thread];
    weights[route] = exp(best[thread] - best[0]) / total;
  } else {
    routing[route] = ROUTED + thread - CHOSEN;
    weights[route] = sigmoid(logits[start + ROUTED + thread - CHOSEN]);
  }
}
