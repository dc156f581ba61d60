#version 450
#include "common/prelude.glsl"

layout(push_constant) uniform Parameters { uint count, width, head_size, pairs; };
INPUT(0, float, x);
INPUT(1, float, table);
OUTPUT(2, float, y);

void main() {
  FOR_EACH(i, count) {
    uint feature = i % head_size;
    float value = x[i];
    if (feature < 2 * pairs) {
      uint at = i / width * 2 * pairs + feature % pairs;
      value = value * table[at] + (feature < pairs ? -x[i + pairs] : x[i - pairs]) * table[at + pairs];
    }
    y[i] = value;
  }
}
