#version 450
// A work group takes one row, and lists its likeliest ids one after another. Only the strand that has just given one
// is read again.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "sampling/score.glsl"

INPUT(3, Strand, strands);
INPUT(4, int, tokens);
OUTPUT(5, float, scores);
OUTPUT(6, int, ids);

const uint MY_STRANDS = STRANDS / THREADS;

void main() {
  int token = tokens[row];
  bool is_scored = token >= 0 && token < int(id_limit());
  Strand mine[MY_STRANDS];
  float largest = LOWEST, total = 0.0;
  UNROLLED(s, MY_STRANDS) {
    mine[s] = Strand(LOWEST, 0.0, -1, 0);
    if (is_scored) mine[s] = strands[row * STRANDS + s * THREADS + thread];
    largest = max(largest, mine[s].largest);
  }
  largest = group_max(largest);
  UNROLLED(s, MY_STRANDS) total += mine[s].mass * mass_of(mine[s].largest, largest);
  float shift = largest + log(max(group_sum(total), 1.0));
  if (thread == 0) {
    scores[row * columns] = is_scored ? logit_of(uint(token)) - shift : 0.0;
    ids[row * columns] = token;
  }

  uint count = uint(clamp(settings.count, 0, int(columns) - 1));
  for (uint column = 1; column <= count; ++column) {
    Strand top = mine[0];
    UNROLLED(s, MY_STRANDS) {
      if (mine[s].largest > top.largest || (mine[s].largest == top.largest && mine[s].id < top.id)) top = mine[s];
    }
    float best = group_max(top.largest);
    int id = -int(group_max(top.largest == best ? -float(top.id) : LOWEST));  // ids are exact as floats
    if (thread == 0) {
      scores[row * columns + column] = id >= 0 ? best - shift : 0.0;
      ids[row * columns + column] = id;
    }
    if (id >= 0 && id == top.id) {
      Strand rest = summarize(uint(id) % STRANDS, best, id);
      UNROLLED(s, MY_STRANDS) {
        if (mine[s].id == id) mine[s] = rest;
      }
    }
  }
  for (uint column = count + 1 + thread; column < columns; column += THREADS) {
    scores[row * columns + column] = 0.0;
    ids[row * columns + column] = -1;
  }
}
