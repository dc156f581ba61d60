// A weight matrix in Layout::kRows, read in units of 16 bytes, or of a block for codes of under 8 bits. Takes
// constants 2 to 7 and bindings 0 to 2. quant/format.h and quant/block.h describe the numbers.

const uint F32 = 0, F16 = 1, BF16 = 2, INT4 = 3, INT8 = 4, INT6 = 5, INT2 = 6, INT3 = 7, INT5 = 8, INT7 = 9, FP8 = 10;
const uint F16_SCALES = 0, BF16_SCALES = 1, F32_SCALES = 2, E8M0_SCALES = 3;
layout(constant_id = 2) const uint ENCODING = F32;
layout(constant_id = 3) const uint GROUP = 32;
layout(constant_id = 4) const bool OFFSETS = false;
layout(constant_id = 5) const uint COLUMNS = 32;
layout(constant_id = 6) const uint SCALE_TYPE = F16_SCALES;
layout(constant_id = 7) const bool TABLE = false;

const bool QUANTIZED = ENCODING >= INT4;
// As Format::is_plain_integer(). Only these have a grid_of().
const bool INTEGER = QUANTIZED && ENCODING != FP8 && !TABLE && SCALE_TYPE == F16_SCALES && GROUP >= 32;
const uint BITS = ENCODING == INT2 ? 2 : ENCODING == INT3 ? 3 : ENCODING == INT4 ? 4 : ENCODING == INT5 ? 5
                : ENCODING == INT6 ? 6 : ENCODING == INT7 ? 7 : 8;  // of a quantized code
const uint PADDING = GROUP < 32 ? 32 : GROUP;
const uint PADDED_COLUMNS = (COLUMNS + PADDING - 1) / PADDING * PADDING;
const uint UNIT_COLUMNS = ENCODING == F32 ? 4 : !QUANTIZED ? 8 : BITS == 8 ? 16 : 32;
const uint UNIT_QUADS = UNIT_COLUMNS / 4;
const uint ROW_UNITS = PADDED_COLUMNS / UNIT_COLUMNS;
const uint GROUP_UNITS = (GROUP + UNIT_COLUMNS - 1) / UNIT_COLUMNS, UNIT_GROUPS = (UNIT_COLUMNS + GROUP - 1) / GROUP;

INPUT(0, uvec4, codes);
INPUT(0, uvec2, code_pairs);  // the same memory, for units that are aligned to 8 bytes only
INPUT(0, uint, code_words);   // or to 4
INPUT(1, uint, scales);
INPUT(2, uint, offsets);  // or the table

float zero_point() { return OFFSETS ? 0.0 : float(1u << (BITS - 1)); }

// Loading is apart from decoding, so that a kernel can ask for memory long before it needs the answer.
struct Unit {
  uvec4 words, more_words;
  uint scale, offset;  // words of two halves, of which `which` is ours
  uint which;          // unless INTEGER, the number of its first group
};

uint row_zero = 0;  // where rows are counted from

Unit load_unit(uint row, uint unit) {
  uint index = (row_zero + row) * ROW_UNITS + unit;
  uint group = index / GROUP_UNITS * UNIT_GROUPS;
  uint scale = INTEGER ? scales[group / 2] : 0, offset = INTEGER && OFFSETS ? offsets[group / 2] : 0;
  uvec4 words = uvec4(0), more_words = uvec4(0);
  if (BITS == 4 || BITS == 8) {
    words = codes[index];
  } else if (BITS == 6) {
    words = uvec4(code_pairs[3 * index], code_pairs[3 * index + 1]);
    more_words = uvec4(code_pairs[3 * index + 2], uvec2(0));
  } else {
    UNROLLED(i, 4) {
      if (i < BITS) words[i] = code_words[BITS * index + i];
      if (i + 4 < BITS) more_words[i] = code_words[BITS * index + i + 4];
    }
  }
  return Unit(words, more_words, scale, offset, INTEGER ? group % 2 : group);
}

// weight = code * grid.x + grid.y
vec2 grid_of(Unit unit) {
  float scale = unpackHalf2x16(unit.scale >> (16 * unit.which)).x;
  return vec2(scale, OFFSETS ? unpackHalf2x16(unit.offset >> (16 * unit.which)).x : -zero_point() * scale);
}

// The codes of columns 4 * quad to 4 * quad + 3 of a quantized unit, a byte each.
uint code_bytes(Unit unit, uint quad) {
  if (BITS == 8) return unit.words[quad % 4];
  if (BITS == 6) {
    uvec3 words = quad < 4 ? unit.words.xyz : uvec3(unit.words.w, unit.more_words.xy);
    uvec3 tops = words >> uvec3(6, 4, 2) & uvec3(0x03030303, 0x0c0c0c0c, 0x30303030);
    return quad % 4 == 3 ? tops.x | tops.y | tops.z : words[min(quad % 4, 2)] & 0x3f3f3f3f;
  }
  uint bytes = BITS >= 4 ? unit.words[quad % 4] >> (quad / 4 * 4) & 0x0f0f0f0f : 0;
  uvec4 narrow = BITS >= 4 ? unit.more_words : unit.words;
  if ((BITS & 2) != 0) bytes |= (narrow[quad % 2] >> (quad / 2 * 2) & 0x03030303) << (BITS & 4);
  if ((BITS & 1) != 0) bytes |= (narrow[BITS & 2] >> quad & 0x01010101) << (BITS - 1);
  return bytes;
}

float load_scale(uint group, bool is_offset) {
  const uint IN_A_WORD = SCALE_TYPE == F32_SCALES ? 1 : SCALE_TYPE == E8M0_SCALES ? 4 : 2;
  uint bits = (is_offset ? offsets[group / IN_A_WORD] : scales[group / IN_A_WORD]) >> (group % IN_A_WORD * (32 / IN_A_WORD));
  if (SCALE_TYPE == F16_SCALES) return unpackHalf2x16(bits).x;
  return uintBitsToFloat(SCALE_TYPE == F32_SCALES ? bits : SCALE_TYPE == BF16_SCALES ? bits << 16 : (bits & 0xff) << 23);
}

float level_of(uint code) {
  if (TABLE) return uintBitsToFloat(offsets[code]);
  if (ENCODING != FP8) return float(code) - zero_point();
  uint size = code & 0x7f;
  float level = size < 8 ? float(size) / 512.0 : uintBitsToFloat((size << 20) + (120u << 23));
  return code < 0x80 ? level : -level;
}

// Those four columns' weights.
vec4 decode_quad(Unit unit, uint quad) {
  if (ENCODING == F32) return uintBitsToFloat(unit.words);
  if (QUANTIZED) {
    uvec4 four = uvec4(code_bytes(unit, quad)) >> uvec4(0, 8, 16, 24) & 0xff;
    if (INTEGER) {
      vec2 grid = grid_of(unit);
      return vec4(four) * grid.x + grid.y;
    }
    uint group = unit.which + quad * UNIT_GROUPS / UNIT_QUADS;
    vec4 levels = vec4(level_of(four.x), level_of(four.y), level_of(four.z), level_of(four.w));
    return levels * load_scale(group, false) + (OFFSETS ? load_scale(group, true) : 0.0);
  }
  uvec2 pairs = quad == 0 ? unit.words.xy : unit.words.zw;
  if (ENCODING == F16) return vec4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y));
  return uintBitsToFloat(pairs.xxyy << uvec4(16, 0, 16, 0) & 0xffff0000);
}
