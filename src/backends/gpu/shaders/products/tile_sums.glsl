// The loop and the epilogue of the products on the matrix units. It follows tile_inputs.glsl, and the shader's own
// load_weights(), place_weights() and tile_of_weights().

void multiply_slab() {
  UNROLLED(step, SLAB / TILE_DEPTH) {
    Right right[ACROSS];
    UNROLLED(a, ACROSS) right[a] = tile_of_weights(a, step);
    UNROLLED(d, DOWN) {
      Left left;
      coopMatLoad(left, inputs, (team_token() + d * TILE_ROWS) * STRIDE + step * DEPTH_WORDS, STRIDE, BY_ROW);
      UNROLLED(a, ACROSS) sums[d][a] = coopMatMulAdd(left, right[a], sums[d][a]);
    }
  }
}

// One tile of results, short of the residual.
Sums results(uint d, uint o) {
  Sums factor, parts[PAIRED];
  SPREAD(factor, factors, team_token() + d * TILE_ROWS, BY_COLUMN);
  UNROLLED(p, PAIRED) {
    parts[p] = sums[d][o * PAIRED + p] * factor;
    if (!BIASED) continue;
    Sums addend;
    SPREAD(addend, biases, team_feature() + (o * PAIRED + p) * TILE_COLUMNS, BY_ROW);
    parts[p] += addend;
  }
  if (ACTIVATION != 0) UNROLLED(i, parts[0].length()) parts[0][i] = activate(ACTIVATION, parts[0][i]);
  if (GATED && ACTIVATION == 7) UNROLLED(i, parts[0].length()) parts[PAIRED - 1][i] = gate_partner(ACTIVATION, parts[PAIRED - 1][i]);
  if (GATED) parts[0] = parts[0] * parts[PAIRED - 1];
  return parts[0];
}

void store_results() {
  const uint ROW_TILES = ACROSS / PAIRED;
  uint token = group_token() + team_token();
  uint column = (gl_WorkGroupID.y * GROUP_FEATURES + team_feature()) / PAIRED;
  uint corner = (gl_WorkGroupID.z * tokens + token) * y_width + first_output + column;
  UNROLLED(d, DOWN) UNROLLED(o, ROW_TILES) sums[d][o] = results(d, o);
  if (RAGGED == 0 || (token + DOWN * TILE_ROWS <= tokens && column + ROW_TILES * TILE_COLUMNS <= outputs && y_width % 4 == 0)) {
    UNROLLED(d, DOWN) UNROLLED(o, ROW_TILES) {
      uint at = corner + d * TILE_ROWS * y_width + o * TILE_COLUMNS;
      Sums addend = Sums(0.0);
      if (RESIDUAL) coopMatLoad(addend, residual, at, y_width, BY_ROW);
      Sums result = sums[d][o] + addend;
      if (AFTER != 0) UNROLLED(i, result.length()) result[i] = activate(AFTER, result[i]);
      coopMatStore(result, y, at, y_width, BY_ROW);
    }
    return;
  }
  // Tiles that may hang over an edge go through shared memory, one by one. `sums` must be indexed by unrolled
  // loops alone, or it leaves the registers and the whole kernel runs eight times slower.
  for (uint tile = 0; tile < DOWN * ROW_TILES && token + tile / ROW_TILES * TILE_ROWS < tokens; ++tile) {
    team_barrier();
    UNROLLED(d, DOWN) UNROLLED(o, ROW_TILES) {
      if (tile == d * ROW_TILES + o) coopMatStore(sums[d][o], edge, team * TILE_ELEMENTS, TILE_COLUMNS, BY_ROW);
    }
    team_barrier();
    UNROLLED(n, TILE_ELEMENTS / LANES) {
      uint i = n * LANES + lane;
      uint row = tile / ROW_TILES * TILE_ROWS + i / TILE_COLUMNS, across = tile % ROW_TILES * TILE_COLUMNS + i % TILE_COLUMNS;
      uint at = corner + row * y_width + across;
      if (token + row < tokens && column + across < outputs) {
        y[at] = activate(AFTER, edge[team * TILE_ELEMENTS + i] + (RESIDUAL ? residual[at] : 0.0));
      }
    }
  }
}

void main() {
  load_table();
  prepare_tiles();
  // An expert that is cut between two parts has fewer features in each than the grid covers.
  if (!choose_expert(group_token()) || (EXPERT_ROWS > 0 && gl_WorkGroupID.y * GROUP_FEATURES >= outputs * PAIRED)) return;
  UNROLLED(n, INPUT_LOADS) sources[n] = source_of(group_token() + input_row(n));
  // The columns may be split along the grid's third axis, to fill the device; add_splits then sums the parts.
  const uint SLABS = PADDED_COLUMNS / SLAB;
  uint slab = gl_WorkGroupID.z * SLABS / splits;
  uint end = (gl_WorkGroupID.z + 1) * SLABS / splits;
  if (CHANNELS > 0) find_windows();
  load_weights(slab);
  load_inputs(slab);
  for (uint i = thread; CHANNELS == 0 && i < GROUP_TOKENS; i += THREADS) {
    factors[i] = row_factors[source_of(min(group_token() + i, tokens - 1))] * uintBitsToFloat((127 - LIFT) << 23);
  }
  for (uint i = thread; BIASED && i < GROUP_FEATURES; i += THREADS) biases[i] = bias[first_bias + feature_at(i, 0)];
  UNROLLED(d, DOWN) UNROLLED(a, ACROSS) sums[d][a] = Sums(0.0);

  [[dont_unroll]] for (; slab < end; ++slab) {
    barrier();
    share_inputs();
    place_weights();
    barrier();
    // Without a branch around them, the compiler spreads these loads between the products.
    load_weights(min(slab + 1, end - 1));
    load_inputs(min(slab + 1, end - 1));
    multiply_slab();
  }
  store_results();
}
