// What the kernels of `fused_attention` share. A page is [keys or values][head][position][feature], and
// scores are in powers of two: `scale` includes log2(e).
#include "common/activation.glsl"
#include "attention/page_buffers.glsl"

layout(constant_id = 2) const uint HEAD_SIZE = 64;
layout(constant_id = 3) const uint HEADS = 1;
layout(constant_id = 4) const uint KV_HEADS = 1;
layout(constant_id = 5) const uint ENCODING = 1;  // of the state
layout(constant_id = 6) const bool NORMED = false;
layout(constant_id = 7) const uint ROTARY_PAIRS = 0;
layout(constant_id = 8) const bool APPENDS = true;
layout(constant_id = 9) const bool CAUSAL = true;
layout(constant_id = 10) const uint STORED_VALUE_SIZE = 64;  // 0 if the keys are the values
layout(constant_id = 11) const bool CAPPED = false;
layout(constant_id = 12) const uint EXTRA = 0;         // what `extra` holds
layout(constant_id = 13) const uint BUFFERS = 1;       // that the pages lie in
layout(constant_id = 14) const uint BUFFER_PAGES = 1;  // in each, if there are several

const bool HAS_VALUES = STORED_VALUE_SIZE > 0;
const uint VALUE_SIZE = HAS_VALUES ? STORED_VALUE_SIZE : HEAD_SIZE;
const uint STORED_KINDS = HAS_VALUES ? 2 : 1;
const bool SINKS = EXTRA == 1, BIASED = EXTRA == 2, AHEAD = EXTRA == 3;
const bool NARROW = ENCODING == 1, QUANTIZED = ENCODING == 4;  // f16 and int8
// Each quantized head is its codes, their scale, and a word of padding.
const uint KEY_WORDS = QUANTIZED ? HEAD_SIZE / 4 + 2 : NARROW ? HEAD_SIZE / 2 : HEAD_SIZE;
const uint VALUE_WORDS = QUANTIZED ? VALUE_SIZE / 4 + 2 : NARROW ? VALUE_SIZE / 2 : VALUE_SIZE;
const uint LARGER_SIZE = HEAD_SIZE > VALUE_SIZE ? HEAD_SIZE : VALUE_SIZE;
const uint PAGE_TOKENS = 64;
const uint QUERIES = 0, KEYS = 1, VALUES = 2;

layout(push_constant) uniform Parameters {
  uint records_at, rows;
  uint q_start, q_width, k_start, k_width, v_start, v_width;
  uint window, splits;
  float epsilon, scale, soft_cap;
  uint bias_reach;
};
INPUT(0, float, q);
INPUT(1, float, k);
INPUT(2, float, v);
INPUT(3, float, extra);
INPUT(4, float, q_gain);
INPUT(5, float, k_gain);
INPUT(6, float, rotary);
INPUT(7, uint, batch);
#include "common/batch.glsl"

uint position_of(Sequence sequence, uint row) { return sequence.position + row - sequence.first_row; }

// The keys that a position sees are those from x to just before y.
uvec2 visible_keys(Sequence sequence, uint position) {
  uint end = CAUSAL ? position + 1 : sequence.position + (APPENDS ? sequence.rows : 0);
  uint first = window > 0 && end > window ? end - window : 0;
  if (AHEAD) {
    float ahead = extra[sequence.first_row + position - sequence.position];
    if (ahead >= 1.0) end += min(uint(min(ahead, 1e9)), sequence.position + sequence.rows - end);
  }
  return uvec2(first, end);
}

float capped(float score) { return CAPPED ? soft_cap * hyperbolic_tangent(score / soft_cap) : score; }

float sink_of(uint head) { return extra[head] * 1.44269504; }

float bias_of(uint head, uint position, uint key) {
  int column = clamp(int(key + bias_reach - position), 0, int(2 * bias_reach));
  return extra[head * (2 * bias_reach + 1) + uint(column)] * 1.44269504;
}

uint size_of(uint kind) { return kind == VALUES ? VALUE_SIZE : HEAD_SIZE; }

// Where a head's key or value starts: a word, and the buffer that has it.
const uint VALUES_AFTER = HAS_VALUES ? KV_HEADS * PAGE_TOKENS * KEY_WORDS : 0;
uvec2 head_at(uint kind, Sequence sequence, uint position, uint kv_head) {
  const uint PAGE_WORDS = VALUES_AFTER + KV_HEADS * PAGE_TOKENS * VALUE_WORDS;
  uint page = batch[sequence.table + position / PAGE_TOKENS], index = kv_head * PAGE_TOKENS + position % PAGE_TOKENS;
  uint within = kind == KEYS ? index * KEY_WORDS : VALUES_AFTER + index * VALUE_WORDS;
  if (BUFFERS == 1) return uvec2(page * PAGE_WORDS + within, 0);
  return uvec2(page % BUFFER_PAGES * PAGE_WORDS + within, page / BUFFER_PAGES);
}

// Four signed bytes. Each is set into a float whose last places count in ones, since GPUs convert integers slowly.
vec4 levels_of(uint codes) {
  uvec4 middles = uvec4(0x4b000080, 0x47008000, 0x4b000080, 0x47008000);
  return uintBitsToFloat(uvec2(codes, codes >> 16).xxyy & uvec4(0xff, 0xff00, 0xff, 0xff00) ^ middles) - uintBitsToFloat(middles);
}

vec4 dequantize(uint codes, uint scale) { return levels_of(codes) * uintBitsToFloat(scale); }

// As bits, sizes have the order of their values, and NaN is the largest.
uint largest_size(vec2 pair) {
  uvec2 sizes = floatBitsToUint(pair) & 0x7fffffffu;
  return max(sizes.x, sizes.y);
}

uint scale_for(uint size) { return size < 0x7f800000u ? floatBitsToUint(max(uintBitsToFloat(size), 1e-30) / 127.0) : 0x7fc00000u; }

uint quantize(vec4 features, uint scale) {
  ivec4 bytes = (ivec4(roundEven(features / uintBitsToFloat(scale))) & 0xff) << ivec4(0, 8, 16, 24);
  return uint(bytes.x | bytes.y | bytes.z | bytes.w);
}

float load_raw(uint kind, uint row, uint head, uint feature) {
  uint column = head * size_of(kind) + feature;
  if (kind == QUERIES) return q[row * q_width + q_start + column];
  return kind == KEYS ? k[row * k_width + k_start + column] : v[row * v_width + v_start + column];
}

float load_gained(uint kind, uint row, uint head, uint feature) {
  return load_raw(kind, row, head, feature) * (!NORMED ? 1.0 : kind == QUERIES ? q_gain[feature] : k_gain[feature]);
}

float load_turned(uint kind, uint row, uint head, uint feature) {
  if (kind == VALUES) return load_raw(kind, row, head, feature);
  float value = load_gained(kind, row, head, feature);
  if (feature >= 2 * ROTARY_PAIRS) return value;
  bool first = feature < ROTARY_PAIRS;
  float partner = load_gained(kind, row, head, first ? feature + ROTARY_PAIRS : feature - ROTARY_PAIRS);
  uint at = row * 2 * ROTARY_PAIRS + (first ? feature : feature - ROTARY_PAIRS);
  return value * rotary[at] + (first ? -partner : partner) * rotary[at + ROTARY_PAIRS];
}

// A team loads one head, normed, turned and (for a query) scaled. Each lane gets the pairs of features
// lane, lane + LANES, and so on.
const uint LANE_PAIRS = (LARGER_SIZE / 2 + LANES - 1) / LANES;
#define FOR_EACH_PAIR(n, pair, kind) \
  [[unroll]] for (uint n = 0, pair = lane; n < LANE_PAIRS; ++n, pair += LANES) if (pair < size_of(kind) / 2)

void load_head(uint kind, uint row, uint head, out vec2 pairs[LANE_PAIRS]) {
  float square = 0.0;
  FOR_EACH_PAIR(n, pair, kind) UNROLLED(i, 2) {
    pairs[n][i] = load_turned(kind, row, head, 2 * pair + i);
    float raw = load_raw(kind, row, head, 2 * pair + i);
    square += raw * raw;
  }
  float factor = kind == QUERIES ? scale : 1.0;
  if (NORMED) {
    square = team_sum(square);
    if (kind != VALUES) factor *= inversesqrt(square / float(HEAD_SIZE) + epsilon);
  }
  FOR_EACH_PAIR(n, pair, kind) pairs[n] *= factor;
}

// Rounds to nearest, which packHalf2x16 alone need not do.
uint pack_halves(vec2 values) {
  uvec2 bits = floatBitsToUint(values);
  return packHalf2x16(uintBitsToFloat(bits + 0xfff + (bits >> 13 & 1) & 0xffffe000));
}
