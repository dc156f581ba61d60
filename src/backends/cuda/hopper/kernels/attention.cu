// The kernels of attention, for each of kHeadSizes.
#include "backends/cuda/hopper/kernels/attend.cuh"
#include "backends/cuda/hopper/kernels/decode.cuh"

namespace ingot::gpu::hopper {

// `decode_few` is for a device that is far from full, and so waits for memory with more warps.
template <int kHead>
using Few = DecodeTiling<HalfChunk<kHead>,
                         kHead == 64    ? 8
                         : kHead == 128 ? 6
                                        : 5,
                         2>;
template <int kHead>
using Many = DecodeTiling<HalfChunk<kHead>, 2, kHead == 64 ? 4 : 2>;
template <int kHead>
using FewOfBytes = DecodeTiling<ByteChunk<kHead>, kHead == 256 ? 5 : 8, kHead == 256 ? 2 : 3>;
template <int kHead>
using ManyOfBytes = DecodeTiling<ByteChunk<kHead>, 2, kHead == 256 ? 2 : 3>;

#define INGOT_TILED(name, kernel, T, blocks) \
  INGOT_KERNEL(name, Attention, T::kThreads, blocks, sizeof(T::Shared)) { kernel<T>(p); }
#define INGOT_ATTENTION(head)                                                                   \
  INGOT_KERNEL(append_##head, Attention, 256, 4, 0) { append<head>(p); }                        \
  INGOT_KERNEL(append_plain_##head, Attention, 128, 12, 0) { append_plain<head>(p); }           \
  INGOT_KERNEL(merge_##head, Attention, head / 2, 1, 0) { merge_splits<head>(p); }              \
  INGOT_TILED(attend_##head, attend, AttentionTiling<head>, AttentionTiling<head>::kUnitBlocks) \
  INGOT_TILED(decode_few_##head, decode, Few<head>, 2)                                          \
  INGOT_TILED(decode_many_##head, decode, Many<head>, 6)                                        \
  INGOT_TILED(decode_few_int8_##head, decode, FewOfBytes<head>, 2)                              \
  INGOT_TILED(decode_many_int8_##head, decode, ManyOfBytes<head>, 8)
INGOT_ATTENTION(64)
INGOT_ATTENTION(128)
INGOT_ATTENTION(256)

using Long = AttentionTiling<64, kLongShape>;
INGOT_TILED(attend_long_64, attend, Long, Long::kUnitBlocks)

}  // namespace ingot::gpu::hopper
