// A weight matrix in Layout::kRows, read in units of 16 bytes, or 24 for int6. Takes constants 2 to 5 and bindings 0 to 2.

const uint F32 = 0, F16 = 1, BF16 = 2, INT4 = 3, INT8 = 4, INT6 = 5;
layout(constant_id = 2) const uint ENCODING = F32;
layout(constant_id = 3) const uint GROUP = 32;
layout(constant_id = 4) const bool OFFSETS = false;
layout(constant_id = 5) const uint COLUMNS = 32;

const bool INTEGER = ENCODING >= INT4;
const uint PADDED_COLUMNS = (COLUMNS + GROUP - 1) / GROUP * GROUP;
const uint UNIT_COLUMNS = ENCODING == F32 ? 4 : ENCODING == INT8 ? 16 : INTEGER ? 32 : 8;
const uint UNIT_QUADS = UNIT_COLUMNS / 4;
const uint ROW_UNITS = PADDED_COLUMNS / UNIT_COLUMNS;

INPUT(0, uvec4, codes);
INPUT(0, uvec2, code_pairs);  // the same memory, for units that are aligned to 8 bytes only
INPUT(1, uint, scales);
INPUT(2, uint, offsets);

float zero_point() { return OFFSETS ? 0.0 : ENCODING == INT4 ? 8.0 : ENCODING == INT6 ? 32.0 : 128.0; }

// Loading is apart from decoding, so that a kernel can ask for memory long before it needs the answer.
struct Unit {
  uvec4 words;
  uvec2 more_words;    // of int6
  uint scale, offset;  // words of two halves, of which `which` is ours
  uint which;
};

uint row_zero = 0;  // where rows are counted from

Unit load_unit(uint row, uint unit) {
  uint index = (row_zero + row) * ROW_UNITS + unit;
  uint group = index / (GROUP / UNIT_COLUMNS);
  uint scale = INTEGER ? scales[group / 2] : 0, offset = OFFSETS ? offsets[group / 2] : 0;
  if (ENCODING != INT6) return Unit(codes[index], uvec2(0), scale, offset, group % 2);
  uvec4 words = uvec4(code_pairs[3 * index], code_pairs[3 * index + 1]);
  return Unit(words, code_pairs[3 * index + 2], scale, offset, group % 2);
}

// weight = code * grid.x + grid.y
vec2 grid_of(Unit unit) {
  float scale = unpackHalf2x16(unit.scale >> (16 * unit.which)).x;
  return vec2(scale, OFFSETS ? unpackHalf2x16(unit.offset >> (16 * unit.which)).x : -zero_point() * scale);
}

// The codes of columns 4 * quad to 4 * quad + 3 of an integer unit, a byte each.
uint code_bytes(Unit unit, uint quad) {
  if (ENCODING == INT8) return unit.words[quad % 4];
  if (ENCODING == INT4) return unit.words[quad % 4] >> (quad / 4 * 4) & 0x0f0f0f0f;
  uvec3 words = quad < 4 ? unit.words.xyz : uvec3(unit.words.w, unit.more_words);
  uvec3 tops = words >> uvec3(6, 4, 2) & uvec3(0x03030303, 0x0c0c0c0c, 0x30303030);
  return quad % 4 == 3 ? tops.x | tops.y | tops.z : words[min(quad % 4, 2)] & 0x3f3f3f3f;
}

// Those four columns' weights.
vec4 decode_quad(Unit unit, uint quad) {
  if (ENCODING == F32) return uintBitsToFloat(unit.words);
  if (INTEGER) {
    vec2 grid = grid_of(unit);
    return vec4(uvec4(code_bytes(unit, quad)) >> uvec4(0, 8, 16, 24) & 0xff) * grid.x + grid.y;
  }
  uvec2 pairs = quad == 0 ? unit.words.xy : unit.words.zw;
  if (ENCODING == F16) return vec4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y));
  return uintBitsToFloat(pairs.xxyy << uvec4(16, 0, 16, 0) & 0xffff0000);
}
