// Sums a team's `sums[TOKENS][TEAM_ROWS]` over its lanes, which must be declared first, with TEAM_OUTPUTS.

const uint RESULTS = TOKENS * TEAM_OUTPUTS;
const uint RESULT_LANES = RESULTS > 32 ? 64 : RESULTS > 16 ? 32 : RESULTS > 8 ? 16 : RESULTS > 4 ? 8 : RESULTS > 2 ? 4 : RESULTS;

// Lane t * TEAM_OUTPUTS + o gets the features of output o for token t. At each exchange a lane gives half of its
// results away, so that all take hardly more shuffles than one.
vec2 sum_over_team() {
  vec2 mine = vec2(0.0);
  UNROLLED(p, PAIRED) {
    float held[RESULT_LANES];
    UNROLLED(i, RESULT_LANES) held[i] = i < RESULTS ? sums[min(i / TEAM_OUTPUTS, TOKENS - 1)][i % TEAM_OUTPUTS * PAIRED + p] : 0.0;
    [[unroll]] for (uint reach = 1; reach < RESULT_LANES; reach *= 2) {
      bool is_odd = (lane & reach) != 0;
      UNROLLED(pair, RESULT_LANES / 2) {
        if (pair * reach >= RESULT_LANES / 2) continue;
        float even = held[2 * pair], odd = held[min(2 * pair + 1, RESULT_LANES - 1)];
        held[pair] = (is_odd ? odd : even) + subgroupShuffleXor(is_odd ? even : odd, reach);
      }
    }
    [[unroll]] for (uint reach = RESULT_LANES; reach < LANES; reach *= 2) held[0] += subgroupShuffleXor(held[0], reach);
    mine[p] = held[0];
  }
  return mine;
}
