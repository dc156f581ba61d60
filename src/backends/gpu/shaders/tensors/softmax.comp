#version 450
// A work group takes one row at a time. For `attend`, the rows are [batch, heads, some of the queries].
#include "common/prelude.glsl"
#include "common/reduce.glsl"
#include "common/special.glsl"

layout(constant_id = 2) const bool LOGARITHM = false;
layout(constant_id = 3) const bool MASKED = false;
layout(constant_id = 4) const bool CAUSAL = false;
layout(constant_id = 5) const bool HIDDEN_IS_NAN = false;
layout(push_constant) uniform Parameters {
  uint rows, width;
  float scale;
  uint heads, queries, first_query, batch_stride, head_stride, query_stride, key_stride;
};
INPUT(0, float, x);
INPUT(1, float, mask);
OUTPUT(2, float, y);

float score(uint row, uint mask_start, uint key) {
  return x[row * width + key] * scale + (MASKED ? mask[mask_start + key * key_stride] : 0.0);
}

void main() {
  for (uint row = gl_WorkGroupID.x; row < rows; row += gl_NumWorkGroups.x) {
    uint query = first_query + row % queries;
    uint mask_start = row / queries / heads * batch_stride + row / queries % heads * head_stride + query * query_stride;
    uint seen = CAUSAL ? min(width, query + 1) : width;
    // Masks hold the lowest float itself, which is below LOWEST.
    float largest = uintBitsToFloat(0xff7fffffu), total = 0.0;
    for (uint key = thread; key < seen; key += THREADS) largest = max(largest, score(row, mask_start, key));
    largest = group_max(largest);
    for (uint key = thread; key < seen; key += THREADS) total += exp(score(row, mask_start, key) - largest);
    total = group_sum(total);
    if (total == 0.0) total = HIDDEN_IS_NAN ? not_a_number() : 1.0;
    float log_total = is_nan(total) ? total : log(total);
    for (uint key = thread; key < width; key += THREADS) {
      float below = score(row, mask_start, key) - largest;
      y[row * width + key] = key >= seen ? 0.0 : LOGARITHM ? below - log_total : exp(below) / total;
    }
  }
}
