// A weight matrix in Layout::kRows, read in units of 16 bytes. Takes constants 2 to 5 and bindings 0 to 2.

const uint F32 = 0, F16 = 1, BF16 = 2, INT4 = 3, INT8 = 4;
layout(constant_id = 2) const uint ENCODING = F32;
layout(constant_id = 3) const uint GROUP = 32;
layout(constant_id = 4) const bool OFFSETS = false;
layout(constant_id = 5) const uint COLUMNS = 32;

const bool INTEGER = ENCODING >= INT4;
const uint PADDED_COLUMNS = (COLUMNS + GROUP - 1) / GROUP * GROUP;
const uint UNIT_COLUMNS = ENCODING == F32 ? 4 : ENCODING == INT4 ? 32 : ENCODING == INT8 ? 16 : 8;
const uint UNIT_QUADS = UNIT_COLUMNS / 4;
const uint ROW_UNITS = PADDED_COLUMNS / UNIT_COLUMNS;

INPUT(0, uvec4, codes);
INPUT(1, uint, scales);
INPUT(2, uint, offsets);

float zero_point() { return OFFSETS ? 0.0 : ENCODING == INT4 ? 8.0 : 128.0; }

// Loading is apart from decoding, so that a kernel can ask for memory long before it needs the answer.
struct Unit {
  uvec4 words;
  uint scale, offset;  // words of two halves, of which `which` is ours
  uint which;
};

uint row_zero = 0;  // where rows are counted from

Unit load_unit(uint row, uint unit) {
  uint index = (row_zero + row) * ROW_UNITS + unit;
  uint group = index / (GROUP / UNIT_COLUMNS);
  return Unit(codes[index], INTEGER ? scales[group / 2] : 0, OFFSETS ? offsets[group / 2] : 0, group % 2);
}

// weight = code * grid.x + grid.y
vec2 grid_of(Unit unit) {
  float scale = unpackHalf2x16(unit.scale >> (16 * unit.which)).x;
  return vec2(scale, OFFSETS ? unpackHalf2x16(unit.offset >> (16 * unit.which)).x : -zero_point() * scale);
}

// The codes of columns 4 * quad to 4 * quad + 3 of an integer unit, a byte each.
uint code_bytes(Unit unit, uint quad) {
  return ENCODING == INT8 ? unit.words[quad % 4] : unit.words[quad % 4] >> (quad / 4 * 4) & 0x0f0f0f0f;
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
