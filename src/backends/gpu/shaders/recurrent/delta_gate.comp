#version 450
// The end of `gated_delta`: a team norms what one head has read, and gates it.
#include "common/prelude.glsl"
#include "common/activation.glsl"
#include "common/reduce.glsl"

layout(constant_id = 2) const uint SIZE = 128;
const uint LANE_FEATURES = (SIZE + LANES - 1) / LANES;
layout(push_constant) uniform Parameters { uint heads; float epsilon; };  // of all rows
INPUT(0, float, x);
INPUT(1, float, z);
INPUT(2, float, gain);
OUTPUT(3, float, y);

void main() {
  for (uint first = gl_WorkGroupID.x * TEAMS; first < heads; first += gl_NumWorkGroups.x * TEAMS) {
    uint start = min(first + team, heads - 1) * SIZE;
    float gated[LANE_FEATURES], square = 0.0;
    UNROLLED(n, LANE_FEATURES) {
      uint i = n * LANES + lane;
      if (i >= SIZE) continue;
      float value = x[start + i], gate = z[start + i];
      square += value * value;
      gated[n] = value * gain[i] * gate * sigmoid(gate);
    }
    float factor = inversesqrt(team_sum(square) / float(SIZE) + epsilon);
    UNROLLED(n, LANE_FEATURES) {
      if (n * LANES + lane < SIZE && first + team < heads) y[start + n * LANES + lane] = gated[n] * factor;
    }
  }
}
