#version 450
// A work group picks one token's experts, as op::Route describes it.
#include "common/prelude.glsl"
#include "common/activation.glsl"
#include "common/reduce.glsl"

layout(constant_id = 2) const uint ROUTED = 8;
layout(constant_id = 3) const uint CHOSEN = 2;
layout(constant_id = 4) const uint SHARED = 0;
layout(constant_id = 5) const bool SIGMOID = false;
layout(constant_id = 6) const bool RENORMALIZES = true;
layout(constant_id = 7) const bool BIASED = false;
layout(constant_id = 8) const uint GROUPS = 1;
layout(constant_id = 9) const uint CHOSEN_GROUPS = 1;
layout(constant_id = 10) const uint GROUP_BEST = 1;
layout(constant_id = 11) const bool NEEDS_TOTAL = false;  // of a softmax over all experts
const bool LIMITS_GROUPS = CHOSEN_GROUPS < GROUPS;
// Otherwise the logits themselves are ranked, and only the chosen ones become scores.
const bool RANKS_SCORES = BIASED || LIMITS_GROUPS;
const uint GROUP_SIZE = ROUTED / GROUPS;
const uint ACTIVE = CHOSEN + SHARED, STEP = 4, QUADS = (ROUTED + 4 * STEP - 1) / (4 * STEP) * STEP;

layout(push_constant) uniform Parameters { float scale; };
INPUT(0, float, logits);
INPUT(1, float, bias);
OUTPUT(2, uint, routes);
OUTPUT(3, float, weights);

shared uint experts[CHOSEN];
shared float best[CHOSEN];  // what they were ranked by
shared float merits[GROUPS];
shared uint group_ranks[GROUPS];

uint start = 0;                 // of the token's logits
float peak = 0.0, total = 1.0;  // of the softmax

// Integers in the order of the floats. NaN has its place too, so every rank is taken exactly once.
uint key_of(float logit) {
  uint bits = floatBitsToUint(logit);
  return bits >> 31 == 1 ? max(~bits, 1) : bits | 0x80000000u;  // 0 is the padding
}

float score_of(float logit) { return SIGMOID ? sigmoid(logit) : exp(logit - peak) / total; }

float merit_of(uint expert) {
  float logit = logits[start + expert];
  return RANKS_SCORES ? score_of(logit) + (BIASED ? bias[expert] : 0.0) : logit;
}

// An expert of a group that was not chosen counts as padding.
uint expert_key(uint expert) {
  if (LIMITS_GROUPS && group_ranks[expert / GROUP_SIZE] >= CHOSEN_GROUPS) return 0;
  return key_of(merit_of(expert));
}

void measure_softmax() {
  peak = LOWEST;
  total = 0.0;
  for (uint expert = thread; expert < ROUTED; expert += THREADS) peak = max(peak, logits[start + expert]);
  peak = group_max(peak);
  for (uint expert = thread; expert < ROUTED; expert += THREADS) total += exp(logits[start + expert] - peak);
  total = group_sum(total);
}

void rank_groups() {
  for (uint group = thread; group < GROUPS; group += THREADS) {
    float first = LOWEST, second = LOWEST;
    for (uint i = 0; i < GROUP_SIZE; ++i) {
      float merit = merit_of(group * GROUP_SIZE + i);
      second = max(second, min(first, merit));
      first = max(first, merit);
    }
    merits[group] = GROUP_BEST == 1 ? first : first + second;
  }
  barrier();
  for (uint group = thread; group < GROUPS; group += THREADS) {
    uint rank = 0;
    for (uint other = 0; other < GROUPS; ++other) {
      if (key_of(merits[other]) > key_of(merits[group]) - (other < group ? 1 : 0)) ++rank;
    }
    group_ranks[group] = rank;
  }
  barrier();
}

#ifdef SUBGROUPS

// One subgroup holds all the keys, and takes the largest out in each round.
void choose() {
  const uint LANE_KEYS = (ROUTED + LANES - 1) / LANES;
  uint mine[LANE_KEYS];
  UNROLLED(n, LANE_KEYS) mine[n] = n * LANES + lane < ROUTED ? expert_key(n * LANES + lane) : 0;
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
void choose() {
  for (uint quad = thread; quad < QUADS; quad += THREADS) {
    uvec4 four = uvec4(0);
    UNROLLED(j, 4) if (4 * quad + j < ROUTED) four[j] = expert_key(4 * quad + j);
    keys[quad] = four;
  }
  barrier();
  for (uint expert = thread; expert < ROUTED; expert += THREADS) {
    uint key = keys[expert / 4][expert % 4], rank = 0;
    if (key == 0) continue;
    // Unrolled in full, this would take longer to fetch than to run.
    [[dont_unroll]] for (uint first = 0; first < QUADS; first += STEP) UNROLLED(i, STEP) {
      uvec4 others = keys[first + i], earlier = uvec4(lessThan(4 * (first + i) + uvec4(0, 1, 2, 3), uvec4(expert)));
      uvec4 wins = uvec4(greaterThan(others, key - earlier));
      rank += wins.x + wins.y + wins.z + wins.w;
    }
    if (rank >= CHOSEN) continue;
    experts[rank] = expert;
    best[rank] = merit_of(expert);
  }
}

#endif

float chosen_score(uint rank) { return score_of(RANKS_SCORES ? logits[start + experts[rank]] : best[rank]); }

void main() {
  start = gl_WorkGroupID.x * (ROUTED + SHARED);
  if (NEEDS_TOTAL) measure_softmax();
  if (LIMITS_GROUPS) rank_groups();
  choose();
  barrier();
  if (thread >= ACTIVE) return;
  uint route = gl_WorkGroupID.x * ACTIVE + thread;
  if (thread < CHOSEN) {
    if (!NEEDS_TOTAL) peak = best[0];
    float sum = 1e-20;
    UNROLLED(i, CHOSEN) sum += chosen_score(i);
    routes[route] = experts[thread];
    weights[route] = chosen_score(thread) / (RENORMALIZES ? sum : 1.0) * scale;
  } else {
    routes[route] = ROUTED + thread - CHOSEN;
    weights[route] = sigmoid(logits[start + ROUTED + thread - CHOSEN]);
  }
}
