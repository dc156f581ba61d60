// What the two kernels of `sample` share. A row's ids are dealt into STRANDS strands, id modulo STRANDS, so
// that invocations which each walk one strand read neighbouring logits.

layout(constant_id = 2) const uint STRANDS = 1;
layout(constant_id = 3) const uint LENGTH = 1;  // at most 32
layout(push_constant) uniform Parameters { uint vocabulary; };

struct Settings {
  float temperature;
  int top_k;
  float top_p, min_p;
  uint key;
  int limit;
};
INPUT(0, float, logits);
INPUT(1, Settings, all_settings);

struct Strand {
  float largest;  // logit
  float mass;     // relative to that of the largest
  float score;    // the best logit / temperature + noise
  int id;         // that has it, or BROKEN
};
const int BROKEN = -1;

#define row gl_WorkGroupID.y
#define settings all_settings[row]

// What the innermost loops need of the settings.
uint id_limit, key;
float coldness, logit_weight, noise_weight;

void read_settings() {
  id_limit = uint(clamp(settings.limit, 0, int(vocabulary)));
  key = settings.key;
  // A GPU flushes the smallest floats to zero, and the reciprocals of the largest. Past these bounds a
  // temperature changes nothing more.
  float temperature = clamp(settings.temperature, 1e-30, 1e20);
  coldness = 1.0 / temperature;
  // Scores are only compared. A low temperature scales the noise down, since a quotient might overflow.
  logit_weight = min(coldness, 1.0);
  noise_weight = min(temperature, 1.0);
}

float logit_of(uint id) { return logits[row * vocabulary + id]; }

// It asks for them all at once. Those beyond the limit are LOWEST.
float strand_logits[LENGTH];
void load_strand(uint index) {
  UNROLLED(i, LENGTH) strand_logits[i] = logit_of(min(i * STRANDS + index, vocabulary - 1));
  UNROLLED(i, LENGTH) strand_logits[i] = i * STRANDS + index < id_limit ? strand_logits[i] : LOWEST;
}

// As in base/gumbel.h. Near 1, where the draws that win lie, a GPU's logarithm has too few good digits.
float gumbel_noise(uint id) {
  uint h = id * 0x9e3779b1u ^ key;
  h = (h ^ h >> 16) * 0x85ebca6bu;
  h = (h ^ h >> 13) * 0xc2b2ae35u;
  float draw = (float((h ^ h >> 16) >> 9) + 0.5) / 8388608.0;
  float gap = 1.0 - draw;
  return -log(gap < 0.03 ? gap * (1.0 + gap * (0.5 + gap * (1.0 / 3.0 + gap * 0.25))) : -log(draw));
}

float score_of(float logit, uint id) { return logit * logit_weight + gumbel_noise(id) * noise_weight; }

float mass_of(float logit, float largest) { return fast_exp2(max((logit - largest) * coldness, -200.0) * 1.442695); }
