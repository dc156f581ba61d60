#version 450
// A few tokens times an integer matrix: the kernel that decoding lives in.
//
// Each work group rounds the whole input to 8 bits for itself, which saves a dispatch and its barrier. That
// costs little because the first weights are already on their way from memory, and because the grid is only as
// large as the device holds at once: teams walk on through the outputs, always one load ahead.
#extension GL_EXT_integer_dot_product : require
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "products/linear.glsl"
#include "products/linear_input.glsl"

layout(constant_id = 18) const uint TOKENS = 1;
layout(constant_id = 19) const uint DEPTH = 1;         // units of one row that a lane asks for at once
layout(constant_id = 20) const uint TEAM_OUTPUTS = 1;  // times TOKENS, at most LANES
layout(constant_id = 21) const bool IN_PASSES = false;  // the grid's second axis takes TOKENS at a time
layout(constant_id = 22) const uint AT_ONCE = 1;        // rows of the input that load together; divides TOKENS
const uint TEAM_ROWS = TEAM_OUTPUTS * PAIRED;
const uint BLOCKS = PADDED_COLUMNS / 32;
const uint SPAN = DEPTH * LANES;

// Columns 0 to 15 of every block, then 16 to 31, so that neighbouring lanes read neighbouring words.
shared ivec4 rounded[TOKENS * 2 * BLOCKS];
shared vec2 block_grids[TOKENS * BLOCKS];  // the step of a block, and the sum of its values
const bool HALVES = GROUP < 32;
shared float first_sums[HALVES ? TOKENS * BLOCKS : 1];  // of the first half of a block
shared float team_squares[TOKENS * TEAMS];

#define first_token (IN_PASSES ? gl_WorkGroupID.y * TOKENS : 0)

Unit ahead[DEPTH][TEAM_ROWS];
float sums[TOKENS][TEAM_ROWS];
#include "products/team_sums.glsl"

void load_ahead(uint column, uint start) {
  UNROLLED(d, DEPTH) UNROLLED(r, TEAM_ROWS) {
    uint unit = start + d * LANES + lane;
    ahead[d][r] = load_unit(min(column * PAIRED + r, outputs * PAIRED - 1),
                            ROW_UNITS % SPAN == 0 ? unit : min(unit, ROW_UNITS - 1));
  }
}

// RMSNorm's factor is one number a row, so it waits for the epilogue and the row is read only once.
const bool NORM_AT_END = NORMED && !CENTRED && !SHIFTED;

vec4 quads[AT_ONCE][THREAD_QUADS];
float squares[AT_ONCE];

void load_row(uint token, uint slot) {
  uint source = source_of(IN_PASSES ? min(first_token + token, tokens - 1) : token);
  vec2 measures = NORM_AT_END ? vec2(0.0, 1.0) : measure_row(source);
  squares[slot] = 0.0;
  UNROLLED(turn, THREAD_QUADS) quads[slot][turn] = vec4(0.0);
  FOR_EACH_QUAD(quad) {
    quads[slot][turn] = load_normed(source, quad, measures);
    if (NORM_AT_END) squares[slot] += dot(load_x(source, quad), load_x(source, quad));
  }
}

void round_row(uint token, uint slot) {
  // Eight lanes hold a block.
  UNROLLED(turn, THREAD_QUADS) {
    vec4 sizes = abs(quads[slot][turn]);
    float largest = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
    UNROLLED(bit, 3) largest = max(largest, subgroupShuffleXor(largest, 1u << bit));
    vec4 levels = roundEven(quads[slot][turn] * (127.0 / max(largest, 1e-30)));
    float total = levels.x + levels.y + levels.z + levels.w;  // a float, so that NaN gets through
    UNROLLED(bit, 2) total += subgroupShuffleXor(total, 1u << bit);
    float own_half = total;
    total += subgroupShuffleXor(total, 4u);

    uint quad = turn * THREADS + thread;
    if (quad >= ROW_QUADS) continue;
    ivec4 bytes = (ivec4(levels) & 0xff) << ivec4(0, 8, 16, 24);
    rounded[(2 * token + quad / 4 % 2) * BLOCKS + quad / 8][quad % 4] = bytes.x | bytes.y | bytes.z | bytes.w;
    if (quad % 8 == 0) block_grids[token * BLOCKS + quad / 8] = largest / 127.0 * vec2(1.0, total);
    if (HALVES && quad % 8 == 0) first_sums[token * BLOCKS + quad / 8] = largest / 127.0 * own_half;
  }
  if (NORM_AT_END) {
    float square = subgroupAdd(squares[slot]);
    if (lane == 0) team_squares[token * TEAMS + team] = square;
  }
}

// A quad as unsigned bytes: its codes, or 128 more than their levels in a table's steps.
uint integer_bytes(Unit unit, uint quad) {
  uint four = code_bytes(unit, quad);
  if (!TABLE) return four;
  return table_bytes[four & 15] | table_bytes[four >> 8 & 15] << 8 | table_bytes[four >> 16 & 15] << 16 | table_bytes[four >> 24] << 24;
}

// Some GPUs multiply only signed bytes at speed. There, codes that fill their bytes are taken as 128 less.
#ifdef SIGNED
const bool HAS_MIXED = false, LOWERED = BITS == 8 || TABLE;
#define dot_bytes(four, inputs) dotPacked4x8EXT(int((four) ^ (LOWERED ? 0x80808080u : 0u)), inputs)
vec2 grid_for_dots(vec2 grid) { return LOWERED ? vec2(grid.x, grid.y + 128.0 * grid.x) : grid; }
#else
const bool HAS_MIXED = true;
#define dot_bytes dotPacked4x8EXT
#define grid_for_dots(grid) grid
#endif

float product_by_halves(Unit unit, uint index, uint token, uint block, vec2 block_grid) {
  float first_sum = first_sums[token * BLOCKS + block], total = 0.0;
  UNROLLED(own, UNIT_GROUPS) {
    uint side = ENCODING == INT8 ? index % 2 : own;
    ivec4 inputs = rounded[(2 * token + side) * BLOCKS + block];
    int sum = 0;
    UNROLLED(i, 4) sum += dot_bytes(code_bytes(unit, 4 * own + i), inputs[i]);
    total += dot(grid_for_dots(grid_of(unit, own)), vec2(block_grid.x * float(sum), side == 0 ? first_sum : block_grid.y - first_sum));
  }
  return total;
}

float product(Unit unit, uint index, uint token) {
  uint block = ENCODING == INT8 ? index / 2 : index;
  vec2 block_grid = block_grids[token * BLOCKS + block];
  if (HALVES) return product_by_halves(unit, index, token, block, block_grid);
  int sum = 0;
  if (ENCODING == INT4 && !TABLE && HAS_MIXED) {
    ivec4 low = rounded[2 * token * BLOCKS + block];
    ivec4 high = rounded[(2 * token + 1) * BLOCKS + block];
    // High halves stay where they are, and their sum is shifted once.
    UNROLLED(i, 4) sum += dot_bytes(unit.words[i] & 0xf0f0f0f0, high[i]);
    sum >>= 4;
    UNROLLED(i, 4) sum += dot_bytes(unit.words[i] & 0x0f0f0f0f, low[i]);
  } else if (ENCODING != INT8) {
    UNROLLED(side, 2) {
      ivec4 inputs = rounded[(2 * token + side) * BLOCKS + block];
      UNROLLED(i, 4) sum += dot_bytes(integer_bytes(unit, 4 * side + i), inputs[i]);
    }
  } else {
    ivec4 inputs = rounded[(2 * token + index % 2) * BLOCKS + block];
    UNROLLED(i, 4) sum += dot_bytes(unit.words[i], inputs[i]);
    block_grid.y *= 0.5;  // two units share the block
  }
  vec2 grid = grid_of(unit, 0);
  if (TABLE) grid = (TABLE_KIND == 3 ? 0.5 : 1.0) * grid.x * vec2(1.0, -128.0);
  return dot(grid_for_dots(grid), block_grid * vec2(float(sum), 1.0));
}

void main() {
  load_table();
  if (!choose_expert(first_token)) return;
  uint column = (gl_WorkGroupID.x * TEAMS + team) * TEAM_OUTPUTS;
  uint stride = gl_NumWorkGroups.x * TEAMS * TEAM_OUTPUTS;
  load_ahead(column, 0);
  for (uint t = 0; t < TOKENS; t += AT_ONCE) {
    UNROLLED(slot, AT_ONCE) load_row(t + slot, slot);
    UNROLLED(slot, AT_ONCE) round_row(t + slot, slot);
  }
  barrier();

  // Each of the first lanes finishes one result.
  uint my_token = min(lane / TEAM_OUTPUTS, TOKENS - 1);
  float factor = 1.0;
  if (NORM_AT_END) {
    float square = 0.0;
    UNROLLED(i, TEAMS) square += team_squares[my_token * TEAMS + i];
    factor = inversesqrt(square / float(COLUMNS) + epsilon);
  }

  for (; column < outputs; column += stride) {
    uint my_column = column + lane % TEAM_OUTPUTS;
    bool stores = lane < TOKENS * TEAM_OUTPUTS && my_column < outputs && (!IN_PASSES || first_token + my_token < tokens);
    Addends addends;
    if (stores) addends = load_addends(first_token + my_token, my_column);
    UNROLLED(t, TOKENS) UNROLLED(r, TEAM_ROWS) sums[t][r] = 0.0;

    for (uint start = 0; start < ROW_UNITS; start += SPAN) {
      Unit units[DEPTH][TEAM_ROWS];
      UNROLLED(d, DEPTH) UNROLLED(r, TEAM_ROWS) units[d][r] = ahead[d][r];
      bool row_ends = start + SPAN >= ROW_UNITS;
      uint next_column = row_ends ? column + stride : column;
      if (next_column < outputs) load_ahead(next_column, row_ends ? 0 : start + SPAN);
      UNROLLED(d, DEPTH) {
        uint unit = start + d * LANES + lane;
        if (ROW_UNITS % SPAN != 0 && unit >= ROW_UNITS) continue;
        UNROLLED(t, TOKENS) UNROLLED(r, TEAM_ROWS) sums[t][r] += product(units[d][r], unit, t);
      }
    }

    vec2 mine = sum_over_team();
    if (stores) store_output(first_token + my_token, my_column, mine * factor, addends);
  }
}
