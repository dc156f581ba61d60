// What the two kernels of `score` share. A row's ids are dealt into strands, as for `sample`.
layout(constant_id = 2) const uint STRANDS = 1;
layout(constant_id = 3) const uint LENGTH = 1;
layout(push_constant) uniform Parameters { uint vocabulary, columns; };

struct Settings {
  int limit, count, adjusted;
};
INPUT(0, float, logits);
INPUT(1, float, adjusted_logits);
INPUT(2, Settings, all_settings);

struct Strand {
  float largest;  // logit
  float mass;     // relative to that of the largest
  int id;         // the first that has it
  int unused;
};

#define row gl_WorkGroupID.y
#define settings all_settings[row]

uint id_limit() { return uint(clamp(settings.limit, 0, int(vocabulary))); }

float logit_of(uint id) {
  uint at = row * vocabulary + min(id, vocabulary - 1);
  float logit = settings.adjusted != 0 ? adjusted_logits[at] : logits[at];
  return id < id_limit() ? max(logit, LOWEST) : LOWEST;
}

float mass_of(float logit, float largest) { return exp(max(logit - largest, -200.0)); }

// Of the strand's logits that rank behind `bar`, which is that of `bar_id`.
Strand summarize(uint index, float bar, int bar_id) {
  float mine[LENGTH];
  UNROLLED(i, LENGTH) mine[i] = logit_of(i * STRANDS + index);
  Strand strand = Strand(LOWEST, 0.0, -1, 0);
  UNROLLED(i, LENGTH) {
    int id = int(i * STRANDS + index);
    bool is_behind = mine[i] < bar || (mine[i] == bar && id > bar_id);
    if (is_behind && mine[i] > strand.largest) strand = Strand(mine[i], 0.0, id, 0);
  }
  UNROLLED(i, LENGTH) strand.mass += mass_of(mine[i], strand.largest);
  return strand;
}
