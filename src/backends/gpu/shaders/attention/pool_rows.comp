#version 450
// A thread to each feature of each text.
#include "common/prelude.glsl"

layout(constant_id = 2) const uint POOLING = 3;
const uint FIRST = 0, LAST = 1, MAXIMUM = 2, ROOT_MEAN = 4, WEIGHTED_MEAN = 5;

layout(push_constant) uniform Parameters { uint count, width, rows; };
INPUT(0, float, x);
INPUT(1, uint, ranges);
OUTPUT(2, float, y);

void main() {
  FOR_EACH(i, count) {
    uint text = i / width;
    uint start = ranges[3 * text], first = ranges[3 * text + 1], end = ranges[3 * text + 2];
    if (first < start || end <= first || end > rows) {
      y[i] = 0.0;
      continue;
    }
    if (POOLING == FIRST) end = first + 1;
    if (POOLING == LAST) first = end - 1;
    float largest = x[first * width + i % width], sum = 0.0, total = 0.0;
    for (uint row = first; row < end; ++row) {
      float value = x[row * width + i % width], weight = POOLING == WEIGHTED_MEAN ? float(row - start + 1) : 1.0;
      if (value > largest || (floatBitsToUint(value) & 0x7fffffff) > 0x7f800000) largest = value;
      sum += weight * value;
      total += weight;
    }
    y[i] = POOLING == MAXIMUM ? largest : sum / (POOLING == ROOT_MEAN ? sqrt(total) : total);
  }
}
