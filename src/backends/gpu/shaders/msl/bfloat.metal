// For variants that need kBfloat, in MSL 3.1: tiles of weights that stay bf16, whatever their range.
namespace glsl {

template <typename T>
INLINE metal::simdgroup_matrix<float, 8, 8> in_floats(Tile<T> tile) {
  Sums wide;
  UNROLL for (uint i = 0; i < 2; ++i) wide.elements[i] = float(tile.elements[i]);
  return wide.matrix();
}

// A product takes tiles of one type, and only float holds both of these.
INLINE Sums coopMatMulAdd(Left left, Tile<bfloat> right, Sums sums) {
  metal::simdgroup_matrix<float, 8, 8> a = in_floats(left), b = in_floats(right), result = sums.matrix();
  metal::simdgroup_multiply_accumulate(result, a, b, result);
  return Sums(result);
}

#define Right Tile<bfloat>

}  // namespace glsl
