#version 450
// x is [outer, size, inner]. PARTS invocations share each line: each totals its own stretch, and then goes over it again
// from the total of those before.
#include "common/prelude.glsl"
#include "tensors/running.glsl"

layout(constant_id = 4) const uint PARTS = 1;  // 1, or the whole work group
layout(push_constant) uniform Parameters { uint lines, size, inner; };
INPUT(0, uint, x);
OUTPUT(1, uint, y);

shared uint totals[PARTS];

void main() {
  uint part = thread % PARTS, stretch = (size + PARTS - 1) / PARTS;
  uint first = min(part * stretch, size), end = min(first + stretch, size);
  FOR_EACH(item, lines * PARTS) {
    uint line = item / PARTS, start = line / inner * size * inner + line % inner, total = 0;
    if (PARTS > 1) {
      for (uint place = first; place < end; ++place) {
        total = place == first ? x[start + place * inner] : running(total, x[start + place * inner]);
      }
      barrier();
      totals[part] = total;
      barrier();
      total = totals[0];
      for (uint before = 1; before < part; ++before) total = running(total, totals[before]);
    }
    for (uint place = first; place < end; ++place) {
      total = place == 0 ? x[start] : running(total, x[start + place * inner]);
      y[start + place * inner] = total;
    }
  }
}
