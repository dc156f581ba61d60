// For variants that need kSubgroups. AMD's drivers lack some SIMD-group functions, and get others wrong on halves,
// so these are few and take 32-bit types.
namespace glsl {

template <typename T>
INLINE T subgroupAdd(T value) { return metal::simd_sum(value); }

template <typename T>
INLINE T subgroupMax(T value) { return metal::simd_max(value); }

template <typename T>
INLINE T subgroupMin(T value) { return metal::simd_min(value); }

template <typename T>
INLINE T subgroupShuffleXor(T value, uint mask) { return metal::simd_shuffle_xor(value, ushort(mask)); }

}  // namespace glsl
