#version 450
// A work group takes one tile of a row. It looks through the row's lists for the ids in its tile, so the logits are
// read and written once.
#include "common/prelude.glsl"

layout(constant_id = 2) const uint TILE = 1024;
layout(push_constant) uniform Parameters { uint vocabulary, words; };

struct Settings {
  float repetition, presence, frequency;
  int mask_start, mask_size, biases_start, biases_size, counts_start, counts_size;
};
INPUT(0, float, logits);
INPUT(1, Settings, all_settings);
INPUT(2, uint, lists);
OUTPUT(3, uint, result);

const uint FORBIDDEN = 0xff800000u;
shared uint biases[TILE];
shared int counts[TILE];  // -1 for a token that was not seen

uint first_word(int start) { return uint(clamp(start, 0, int(words))); }
uint word_count(int start, int size) { return min(uint(max(size, 0)), words - first_word(start)); }
float bounded(float logit) { return clamp(logit, -1e29, 1e29); }

void main() {
  Settings settings = all_settings[gl_WorkGroupID.y];
  uint first = gl_WorkGroupID.x * TILE;
  for (uint i = thread; i < TILE; i += THREADS) {
    biases[i] = 0;
    counts[i] = -1;
  }
  barrier();
  uint start = first_word(settings.biases_start);
  for (uint i = 2 * thread; i + 1 < word_count(settings.biases_start, settings.biases_size); i += 2 * THREADS) {
    uint place = lists[start + i] - first;
    if (place < TILE) biases[place] = lists[start + i + 1];
  }
  start = first_word(settings.counts_start);
  for (uint i = 2 * thread; i + 1 < word_count(settings.counts_start, settings.counts_size); i += 2 * THREADS) {
    uint place = lists[start + i] - first;
    if (place < TILE) counts[place] = max(int(lists[start + i + 1]), 0);
  }
  barrier();

  uint mask_words = word_count(settings.mask_start, settings.mask_size);
  for (uint i = thread; i < TILE && first + i < vocabulary; i += THREADS) {
    uint id = first + i, at = gl_WorkGroupID.y * vocabulary + id;
    float logit = logits[at];
    uint bits = floatBitsToUint(logit);
    if ((bits & 0x7f800000u) != 0x7f800000u) {
      if (biases[i] != 0) logit = bounded(logit + uintBitsToFloat(biases[i]));
      if (counts[i] >= 0) logit = bounded(logit < 0.0 ? logit * settings.repetition : logit / settings.repetition);
      if (counts[i] > 0) logit = bounded(logit - (settings.presence + settings.frequency * float(counts[i])));
      bits = biases[i] == FORBIDDEN ? FORBIDDEN : floatBitsToUint(logit);
    }
    uint allowed = id / 32 < mask_words ? lists[first_word(settings.mask_start) + id / 32] : 0u;
    result[at] = mask_words > 0 && (allowed >> id % 32 & 1u) == 0 ? FORBIDDEN : bits;
  }
}
