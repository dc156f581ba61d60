#version 450
// A few tiles of tokens times a matrix, where staging the weights in shared memory would take longer than reading them.
// A work group has a few tiles of features, and its teams take the slabs of columns in turn. Each lane loads its own
// elements of every tile, so no team waits for another until they add their sums.
//
// That needs the driver's layout of a tile, which Vulkan does not tell: ROW_LANES neighbouring lanes share a feature or a
// token, and take its pairs of columns in turn. The self-check holds a driver to this. A sum may take its terms in any
// order, so those lanes load whole units in turn, and to_half has ordered the inputs to match.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "common/prelude.glsl"
#include "products/linear.glsl"

layout(constant_id = 18) const uint TILE_ROWS = 16;     // of features
layout(constant_id = 19) const uint TILE_COLUMNS = 16;  // of tokens
layout(constant_id = 20) const uint TILE_DEPTH = 16;
layout(constant_id = 21) const uint FEATURE_TILES = 2;
layout(constant_id = 22) const uint TOKEN_TILES = 1;
layout(constant_id = 23) const uint SLAB = 128;  // divides PADDED_COLUMNS
layout(constant_id = 24) const uint AHEAD = 1;   // words of a token in flight, by each lane; divides LANE_WORDS
layout(constant_id = 25) const uint ROW_LANES = 4;
layout(constant_id = 26) const uint LIFT = 0;  // bf16 weights are taken times 2^LIFT
// Whether a lane holds its weights in the order of PTX, where rows alternate. NVIDIA's Vulkan has them row by row.
layout(constant_id = 27) const bool ALTERNATES = false;
const bool LOCKSTEP = false;
#include "products/half_weights.glsl"
#include "products/matrix_units.glsl"

INPUT(3, uvec4, halves);
INPUT(4, float, row_factors);

const uint GROUP_FEATURES = FEATURE_TILES * TILE_ROWS, GROUP_TOKENS = TOKEN_TILES * TILE_COLUMNS;
const uint ROWS_AT_ONCE = LANES / ROW_LANES;
const uint LANE_FEATURES = TILE_ROWS / ROWS_AT_ONCE, LANE_TOKENS = TILE_COLUMNS / ROWS_AT_ONCE;  // in each tile
// Where a lane holds a run of only one column, two lanes share their loads.
const uint RUN = ROW_LANES == TILE_DEPTH ? 1 : 2, TURNS = ROW_LANES * RUN / 2;
const uint STEP_PAIRS = TILE_DEPTH / 2 / TURNS;
const uint SLABS = PADDED_COLUMNS / SLAB, LANE_WORDS = SLAB / 8 / TURNS, LANE_UNITS = LANE_WORDS / UNIT_WORDS;
const uint STRIDE = GROUP_FEATURES + 4;  // the padding spreads rows over the banks

shared float parts[TEAMS * TILE_COLUMNS * STRIDE];
shared float factors[GROUP_TOKENS];

uint first_words[TOKEN_TILES * LANE_TOKENS];
uvec4 inputs[AHEAD][TOKEN_TILES * LANE_TOKENS];
Unit units[FEATURE_TILES * LANE_FEATURES][LANE_UNITS], units_ahead[FEATURE_TILES * LANE_FEATURES][LANE_UNITS];
Sums sums[TOKEN_TILES][FEATURE_TILES];

uint my_turn() { return lane % ROW_LANES * RUN / 2; }
uint my_row(uint r) { return r * ROWS_AT_ONCE + lane / ROW_LANES; }
uint source_at(uint row) { return source_of(min(gl_WorkGroupID.x * GROUP_TOKENS + row, tokens - 1)); }

void load_weights(uint slab) {
  UNROLLED(r, FEATURE_TILES * LANE_FEATURES) UNROLLED(u, LANE_UNITS) {
    uint feature = min(gl_WorkGroupID.y * GROUP_FEATURES + my_row(r), outputs * PAIRED - 1);
    units_ahead[r][u] = load_unit(feature, (slab * LANE_UNITS + u) * TURNS + my_turn());
  }
}

void load_inputs(uint slab, uint word) {
  UNROLLED(r, TOKEN_TILES * LANE_TOKENS) inputs[word % AHEAD][r] = halves[first_words[r] + (slab * LANE_WORDS + word) * TURNS];
}

#define PLACE(tile, run, pair)                                                    \
  {                                                                               \
    f16vec2 two = unpackFloat2x16(pair);                                          \
    tile[RUN * (run)] = two.x;                                                    \
    if (RUN == 2 || lane % 2 == 1) tile[RUN * (run) + RUN - 1] = two.y;           \
  }

void multiply_word(uint word) {
  uvec4 weights[FEATURE_TILES * LANE_FEATURES];
  UNROLLED(r, FEATURE_TILES * LANE_FEATURES) weights[r] = widen(units[r][word / UNIT_WORDS], word % UNIT_WORDS);
  UNROLLED(step, 4 / STEP_PAIRS) {
    Left left[FEATURE_TILES];
    UNROLLED(f, FEATURE_TILES) {
      left[f] = Left(0.0);
      UNROLLED(i, STEP_PAIRS) UNROLLED(r, LANE_FEATURES) {
        PLACE(left[f], ALTERNATES ? i * LANE_FEATURES + r : r * STEP_PAIRS + i, weights[f * LANE_FEATURES + r][step * STEP_PAIRS + i])
      }
    }
    UNROLLED(t, TOKEN_TILES) {
      Right right = Right(0.0);
      UNROLLED(r, LANE_TOKENS) UNROLLED(i, STEP_PAIRS) {
        PLACE(right, r * STEP_PAIRS + i, inputs[word % AHEAD][t * LANE_TOKENS + r][step * STEP_PAIRS + i])
      }
      UNROLLED(f, FEATURE_TILES) sums[t][f] = coopMatMulAdd(left[f], right, sums[t][f]);
    }
  }
}

// The teams' sums for one tile of tokens meet in shared memory.
void store_results(uint t) {
  const uint ROW_OUTPUTS = GROUP_FEATURES / PAIRED, OWN = (TILE_COLUMNS * ROW_OUTPUTS + THREADS - 1) / THREADS;
  uint first_token = gl_WorkGroupID.x * GROUP_TOKENS + t * TILE_COLUMNS, first_column = gl_WorkGroupID.y * ROW_OUTPUTS;
  Addends addends[OWN];
  UNROLLED(n, OWN) {
    uint i = n * THREADS + thread;
    addends[n] = load_addends(min(first_token + i / ROW_OUTPUTS, tokens - 1), min(first_column + i % ROW_OUTPUTS, outputs - 1));
  }
  if (t > 0) barrier();
  UNROLLED(f, FEATURE_TILES) coopMatStore(sums[t][f], parts, team * TILE_COLUMNS * STRIDE + f * TILE_ROWS, STRIDE, BY_COLUMN);
  barrier();
  UNROLLED(n, OWN) {
    uint row = (n * THREADS + thread) / ROW_OUTPUTS, column = (n * THREADS + thread) % ROW_OUTPUTS;
    if (row >= TILE_COLUMNS || first_token + row >= tokens || first_column + column >= outputs) continue;
    vec2 total = vec2(0.0);
    UNROLLED(part, TEAMS) UNROLLED(p, PAIRED) total[p] += parts[(part * TILE_COLUMNS + row) * STRIDE + column * PAIRED + p];
    store_output(first_token + row, first_column + column, total * factors[t * TILE_COLUMNS + row], addends[n]);
  }
}

void main() {
  load_table();
  // An expert that is cut between two parts has fewer features in each than the grid covers.
  if (!choose_expert(gl_WorkGroupID.x * GROUP_TOKENS) || gl_WorkGroupID.y * GROUP_FEATURES >= outputs * PAIRED) return;
  load_weights(team);  // there are no more teams than slabs
  UNROLLED(r, TOKEN_TILES * LANE_TOKENS) first_words[r] = source_at(my_row(r)) * (PADDED_COLUMNS / 8) + my_turn();
  UNROLLED(word, AHEAD) load_inputs(team, word);
  for (uint i = thread; i < GROUP_TOKENS; i += THREADS) factors[i] = row_factors[source_at(i)] * uintBitsToFloat((127 - LIFT) << 23);
  UNROLLED(t, TOKEN_TILES) UNROLLED(f, FEATURE_TILES) sums[t][f] = Sums(0.0);

  [[dont_unroll]] for (uint slab = team; slab < SLABS; slab += TEAMS) {
    UNROLLED(r, FEATURE_TILES * LANE_FEATURES) UNROLLED(u, LANE_UNITS) units[r][u] = units_ahead[r][u];
    uint next = slab + TEAMS < SLABS ? slab + TEAMS : slab;  // loading the last twice costs less than a branch
    load_weights(next);
    UNROLLED(word, LANE_WORDS) {
      multiply_word(word);
      load_inputs(word + AHEAD < LANE_WORDS ? slab : next, (word + AHEAD) % LANE_WORDS);
    }
  }
  UNROLLED(t, TOKEN_TILES) store_results(t);
}
