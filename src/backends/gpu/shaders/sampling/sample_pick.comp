#version 450
// Picks a row's token, a work group to a row, and without sorting. The best score of all is tried first; if the
// filters drop it, they drop every smaller logit too, so the best score among larger logits is next. Only
// strands that reach above a logit are ever read again, and those are few.
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "sampling/sample.glsl"

INPUT(2, Strand, strands);
OUTPUT(3, int, picked);

const uint MY_STRANDS = STRANDS / THREADS;
float tops[MY_STRANDS];  // the largest logit of each of my strands
float largest;
shared float thread_tops[THREADS];

#define FOR_EACH_ABOVE(id, bar) \
  for (uint s = 0; s < MY_STRANDS; ++s) \
    if (tops[s] > bar) for (uint id = s * THREADS + thread; id < id_limit(); id += STRANDS) if (logit_of(id) > bar)

// The smallest id with the best score, or BROKEN if there is no score. Ids are exact as floats.
int winner(float score, int id) {
  float best = group_max(score);
  int first = -int(group_max(score == best ? -float(id) : LOWEST));
  return best > LOWEST ? first : BROKEN;
}

// How many logits exceed `bar`, and their mass.
vec2 tally(float bar) {
  vec2 sums = vec2(0.0);
  FOR_EACH_ABOVE(id, bar) sums += vec2(1.0, mass_of(logit_of(id), largest));
  return vec2(group_sum(sums.x), group_sum(sums.y));
}

// Draws among the logits strictly between two bounds: by their probabilities, or evenly.
int draw(float low, float high, bool evenly) {
  float best = LOWEST;
  int best_id = 0;
  FOR_EACH_ABOVE(id, low) {
    float score = evenly ? gumbel_noise(id) : score_of(logit_of(id), id);
    if (logit_of(id) < high && score > best) {
      best = score;
      best_id = int(id);
    }
  }
  return winner(best, best_id);
}

// The largest logit that top-k drops, or a bound just as good, found by quickselect.
float top_k_bar(float my_top) {
  // To start with: any invocation's top that k others exceed.
  thread_tops[thread] = my_top;
  barrier();
  int above = 0;
  for (uint i = 0; i < THREADS; ++i) above += thread_tops[i] > my_top ? 1 : 0;
  float dropped = group_max(above >= settings.top_k ? my_top : LOWEST);
  float kept = largest;
  for (int pivot = draw(dropped, kept, true); pivot != BROKEN; pivot = draw(dropped, kept, true)) {
    float logit = logit_of(pivot);
    if (tally(logit).x >= float(settings.top_k)) {
      dropped = logit;
    } else {
      kept = logit;
    }
  }
  return dropped;
}

void main() {
  Strand mine = Strand(LOWEST, 0.0, LOWEST, 0);
  UNROLLED(s, MY_STRANDS) {
    Strand strand = strands[row * STRANDS + s * THREADS + thread];
    tops[s] = strand.largest;
    mine.largest = max(mine.largest, strand.largest);
    if (strand.id == BROKEN) strand.score = -LOWEST;
    if (strand.score > mine.score || (strand.score == mine.score && strand.id < mine.id)) {
      mine = Strand(mine.largest, 0.0, strand.score, strand.id);
    }
  }
  int id = winner(mine.score, mine.id);

  bool uses_top_k = settings.top_k > 0 && settings.top_k < int(id_limit());
  bool filtered = uses_top_k || settings.top_p < 1.0 || settings.min_p > 0.0;
  if (id != BROKEN && settings.temperature != 0.0 && filtered) {
    largest = group_max(mine.largest);
    float total = 0.0;
    UNROLLED(s, MY_STRANDS) total += strands[row * STRANDS + s * THREADS + thread].mass * mass_of(tops[s], largest);
    total = group_sum(total);
    if (uses_top_k && logit_of(id) < largest) {
      float bar = top_k_bar(mine.largest);
      total = tally(bar).y;
      if (logit_of(id) <= bar) id = draw(bar, -LOWEST, false);
    }
    while (id != BROKEN && logit_of(id) < largest) {
      float logit = logit_of(id);
      bool likely = mass_of(logit, largest) >= settings.min_p;
      if (likely && (settings.top_p >= 1.0 || tally(logit).y < settings.top_p * total)) break;
      id = draw(logit, -LOWEST, false);
    }
  }
  if (thread == 0) picked[row] = id;
}
