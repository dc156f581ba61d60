// For variants that need kMatrixUnits: what matrix_units.glsl gives on Vulkan, on 8 x 8 SIMD-group matrices.
namespace glsl {

// A lane's two elements. Operators work element by element, as GLSL's do, so none needs to know which those are.
template <typename T>
struct Tile {
  T elements[2];

  INLINE Tile() {}
  INLINE explicit Tile(T value) : elements{value, value} {}
  INLINE explicit Tile(metal::simdgroup_matrix<T, 8, 8> matrix) {
    UNROLL for (uint i = 0; i < 2; ++i) elements[i] = matrix.thread_elements()[i];
  }
  INLINE metal::simdgroup_matrix<T, 8, 8> matrix() const {
    metal::simdgroup_matrix<T, 8, 8> result = metal::make_filled_simdgroup_matrix<T, 8, 8>(T(0));
    UNROLL for (uint i = 0; i < 2; ++i) result.thread_elements()[i] = elements[i];
    return result;
  }

  INLINE uint length() const { return 2; }
  INLINE thread T& operator[](uint i) { return *(thread T*)&elements[i]; }
  INLINE void operator+=(Tile other) { UNROLL for (uint i = 0; i < 2; ++i) elements[i] += other.elements[i]; }
  INLINE Tile operator+(Tile other) const {
    UNROLL for (uint i = 0; i < 2; ++i) other.elements[i] += elements[i];
    return other;
  }
  INLINE Tile operator*(Tile other) const {
    UNROLL for (uint i = 0; i < 2; ++i) other.elements[i] *= elements[i];
    return other;
  }
};
typedef Tile<half> Left;
typedef Tile<half> Right;
typedef Tile<float> Sums;
constant constexpr bool BY_ROW = false, BY_COLUMN = true;

template <typename T>
INLINE void load_tile(thread Tile<T>& tile, const threadgroup void* from, uint row_bytes, bool transposed) {
  metal::simdgroup_matrix<T, 8, 8> matrix;
  metal::simdgroup_load(matrix, (const threadgroup T*)from, row_bytes / sizeof(T), ulong2(0, 0), transposed);
  tile = Tile<T>(matrix);
}

template <typename T>
INLINE void load_tile(thread Tile<T>& tile, const device void* from, uint row_bytes, bool transposed) {
  metal::simdgroup_matrix<T, 8, 8> matrix;
  metal::simdgroup_load(matrix, (const device T*)from, row_bytes / sizeof(T), ulong2(0, 0), transposed);
  tile = Tile<T>(matrix);
}

INLINE void store_tile(Sums tile, threadgroup void* to, uint row_bytes, bool transposed) {
  metal::simdgroup_store(tile.matrix(), (threadgroup float*)to, row_bytes / sizeof(float), ulong2(0, 0), transposed);
}

INLINE void store_tile(Sums tile, device void* to, uint row_bytes, bool transposed) {
  metal::simdgroup_store(tile.matrix(), (device float*)to, row_bytes / sizeof(float), ulong2(0, 0), transposed);
}

// GLSL counts offsets and strides in the array's own elements.
#define coopMatLoad(tile, array, at, stride, order) load_tile(tile, array + (at), (stride) * sizeof(array[0]), order)
#define coopMatStore(tile, array, at, stride, order) store_tile(tile, array + (at), (stride) * sizeof(array[0]), order)

INLINE Sums coopMatMulAdd(Left left, Right right, Sums sums) {
  metal::simdgroup_matrix<float, 8, 8> result = sums.matrix();
  metal::simdgroup_multiply_accumulate(result, left.matrix(), right.matrix(), result);
  return Sums(result);
}

INLINE void team_barrier() { metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup); }

}  // namespace glsl
