// A weight matrix in Layout::kRows, read in units of 16 bytes, or of a block for codes of under 8 bits. Takes
// constants 2 to 7 and bindings 0 to 2. quant/format.h and quant/block.h describe the numbers.

const uint F32 = 0, F16 = 1, BF16 = 2, INT4 = 3, INT8 = 4, INT6 = 5, INT2 = 6, INT3 = 7, INT5 = 8, INT7 = 9, FP8 = 10;
const uint F16_SCALES = 0, BF16_SCALES = 1, F32_SCALES = 2, E8M0_SCALES = 3, FACTORS = 4;
layout(constant_id = 2) const uint ENCODING = F32;
layout(constant_id = 3) const uint GROUP = 32;
layout(constant_id = 4) const uint OFFSET_KIND = 0;  // none, numbers, or zero points
layout(constant_id = 5) const uint COLUMNS = 32;
layout(constant_id = 6) const uint SCALE_TYPE = F16_SCALES;
layout(constant_id = 7) const uint TABLE_KIND = 0;  // if there is a table, 1 + Format::table_steps()

const bool QUANTIZED = ENCODING >= INT4;
const bool OFFSETS = OFFSET_KIND > 0, ZERO_POINTS = OFFSET_KIND == 2, TABLE = TABLE_KIND > 0;
const bool FACTORED = SCALE_TYPE == FACTORS;
// As Format::is_plain_integer().
const bool PLAIN = QUANTIZED && ENCODING != FP8 && !TABLE && SCALE_TYPE == F16_SCALES && !ZERO_POINTS && GROUP >= 32;
const uint BITS = ENCODING == INT2 ? 2 : ENCODING == INT3 ? 3 : ENCODING == INT4 ? 4 : ENCODING == INT5 ? 5
                : ENCODING == INT6 ? 6 : ENCODING == INT7 ? 7 : 8;  // of a quantized code
const uint PADDING = FACTORED ? 256 : GROUP < 32 ? 32 : GROUP;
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

const uint SCALE_BYTES = SCALE_TYPE == F32_SCALES ? 4 : SCALE_TYPE == E8M0_SCALES ? 1 : 2;
const uint OFFSET_BYTES = ZERO_POINTS ? 1 : SCALE_BYTES;
// Of a super-block with factors.
const uint SUPER_GROUPS = 256 / GROUP, HEAD_BYTES = OFFSETS ? 4 : 2, FACTOR_BYTES = OFFSETS && GROUP == 32 ? 2 : 1;
const uint SUPER_BYTES = HEAD_BYTES + SUPER_GROUPS * FACTOR_BYTES;

// Sixteen entries lie in as many banks, so no look-up waits for another.
shared uint table_levels[TABLE ? 16 : 1];
shared uint table_bytes[TABLE ? 16 : 1];

// The whole work group calls this first.
void load_table() {
  if (!TABLE) return;
  for (uint code = thread; code < 16; code += THREADS) {
    table_levels[code] = offsets[code];
    table_bytes[code] = uint(int(uintBitsToFloat(offsets[code]) * float(TABLE_KIND - 1)) + 128);
  }
  barrier();
}

float zero_point() { return OFFSETS || TABLE || ENCODING == FP8 ? 0.0 : float(1u << (BITS - 1)); }

// Loading is apart from decoding, so that a kernel can ask for memory long before it needs the answer.
struct Unit {
  uvec4 words, more_words;
  uint scale, offset;  // the words that hold them; with FACTORS, the super-block's two, and the factors
  uint group;          // the number of its first
};

uint row_zero = 0;  // where rows are counted from

uint super_block_at(uint group) { return group / SUPER_GROUPS * SUPER_BYTES; }
uint factors_at(uint group) { return super_block_at(group) + HEAD_BYTES + group % SUPER_GROUPS * FACTOR_BYTES; }

// A unit without its codes.
Unit load_grid(uint group) {
  uint scale = 0, offset = 0;
  if (FACTORED) {
    scale = scales[super_block_at(group) / 4];
    offset = scales[factors_at(group) / 4];
  } else if (QUANTIZED) {
    scale = scales[group / (4 / SCALE_BYTES)];
    if (OFFSETS) offset = offsets[group / (4 / OFFSET_BYTES)];
  }
  return Unit(uvec4(0), uvec4(0), scale, offset, group);
}

Unit load_unit(uint row, uint unit) {
  uint index = (row_zero + row) * ROW_UNITS + unit;
  Unit grid = load_grid(index / GROUP_UNITS * UNIT_GROUPS);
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
  return Unit(words, more_words, grid.scale, grid.offset, grid.group);
}

float scale_in(uint word, uint group) {
  uint bits = word >> (group % (4 / SCALE_BYTES) * 8 * SCALE_BYTES);
  if (SCALE_TYPE == F16_SCALES) return unpackHalf2x16(bits).x;
  return uintBitsToFloat(SCALE_TYPE == F32_SCALES ? bits : SCALE_TYPE == BF16_SCALES ? bits << 16 : (bits & 0xff) << 23);
}

// weight = code * grid.x + grid.y, where a table or FP8 first gives the code's level. `side` is the half of the
// unit, which matters to groups of 16.
vec2 grid_of(Unit unit, uint side) {
  uint group = unit.group + side * (UNIT_GROUPS - 1);
  // The two groups of a unit share their words, unless each fills one.
  if (SCALE_TYPE == F32_SCALES && UNIT_GROUPS > 1) unit = load_grid(group);
  float scale = scale_in(unit.scale, group);
  if (FACTORED) {
    vec2 both = unpackHalf2x16(unit.scale >> (super_block_at(group) % 4 * 8));
    uint factors = unit.offset >> (factors_at(group) % 4 * 8);
    const uint MASK = GROUP == 32 ? 255 : 15;
    if (OFFSETS) return both * vec2(float(factors & MASK), float(factors >> (GROUP / 4) & MASK));
    scale = both.x * float(int(factors << 24) >> 24);
  }
  if (ZERO_POINTS) return vec2(scale, -scale * float(unit.offset >> (group % 4 * 8) & 0xff));
  return vec2(scale, OFFSETS ? scale_in(unit.offset, group) : -zero_point() * scale);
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

vec4 levels_of(uint bytes) {
  uvec4 four = uvec4(bytes) >> uvec4(0, 8, 16, 24) & 0xff;
  if (TABLE) return uintBitsToFloat(uvec4(table_levels[four.x], table_levels[four.y], table_levels[four.z], table_levels[four.w]));
  if (ENCODING != FP8) return vec4(four);
  // Taken as normal, a subnormal code gives half its value plus 2^-7.
  uvec4 tops = uvec4(bytes) << uvec4(24, 16, 8, 0);
  vec4 normal = uintBitsToFloat((tops >> 4 & 0x07f00000) + (120u << 23));
  return uintBitsToFloat(floatBitsToUint(min(normal, 2.0 * normal - 0.015625)) | tops & 0x80000000u);
}

// Those four columns' weights.
vec4 decode_quad(Unit unit, uint quad) {
  if (ENCODING == F32) return uintBitsToFloat(unit.words);
  if (QUANTIZED) {
    vec2 grid = grid_of(unit, quad / 4);
    vec4 levels = levels_of(code_bytes(unit, quad));
    return TABLE || ENCODING == FP8 ? levels * grid.x : levels * grid.x + grid.y;
  }
  uvec2 pairs = quad == 0 ? unit.words.xy : unit.words.zw;
  if (ENCODING == F16) return vec4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y));
  return uintBitsToFloat(pairs.xxyy << uvec4(16, 0, 16, 0) & 0xffff0000);
}
