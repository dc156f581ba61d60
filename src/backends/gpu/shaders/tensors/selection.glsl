// What `gather` and `scatter` share: x is [outer, size, inner], and the selection [outer, chosen, inner].
layout(push_constant) uniform Parameters { uint count, size, chosen, inner, outer_stride, row_stride, column_stride; };
INPUT(0, int, indices);

const uint OUTSIDE = 0xffffffffu;

uint place_in_x(uint outer, uint row, uint column) {
  int index = indices[outer * outer_stride + row * row_stride + column * column_stride];
  uint place = index < 0 ? uint(index) + size : uint(index);
  return place < size ? (outer * size + place) * inner + column : OUTSIDE;
}
