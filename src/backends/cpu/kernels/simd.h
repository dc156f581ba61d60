// Highway, for the one target that this unit's flags select.
#pragma once

// GCC would regroup and delay the additions of a register tile, until its products no longer fit the
// registers.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-tree-reassoc", "no-tree-ter")
#endif

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#define HWY_IS_DEBUG_BUILD 0  // its assertions would need its library
// Register tiles are arrays of vectors, whose size must be known.
#define HWY_DISABLED_TARGETS (HWY_ALL_SVE | HWY_RVV)
#include <hwy/highway.h>

#include "backends/cpu/kernels.h"

#define INGOT_UNROLL _Pragma("GCC unroll 32")

namespace ingot::cpu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kMostLanes> kF32;
constexpr hn::RebindToSigned<decltype(kF32)> kI32;
constexpr hn::Repartition<int16_t, decltype(kF32)> kI16;
constexpr hn::Repartition<int8_t, decltype(kF32)> kI8;
constexpr hn::Repartition<uint8_t, decltype(kF32)> kU8;
constexpr hn::Rebind<hwy::float16_t, decltype(kF32)> kF16;
using Floats = hn::Vec<decltype(kF32)>;
using Integers = hn::Vec<decltype(kI32)>;
using UnsignedBytes = hn::Vec<decltype(kU8)>;
using SignedBytes = hn::Vec<decltype(kI8)>;

constexpr int kLanes = hn::MaxLanes(kF32);
constexpr int kRegisters = HWY_ARCH_ARM_A64 || kLanes == 16 ? 32 : 16;
constexpr int kPanelVectors = kPanelRows / kLanes;
constexpr int kCacheLine = 64;
constexpr float kInfinity = __builtin_inff();

// Kernels with much arithmetic between their loads fetch weights this far ahead.
constexpr int kPrefetchBytes = 2048;

HWY_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
HWY_INLINE int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

HWY_INLINE Floats splat(float value) { return hn::Set(kF32, value); }
HWY_INLINE Floats load_floats(const float* from) { return hn::LoadU(kF32, from); }
HWY_INLINE Floats load_floats(const hwy::float16_t* from) {
  return hn::PromoteTo(kF32, hn::LoadU(kF16, from));
}
HWY_INLINE Floats load_floats(const int8_t* from) {
  return hn::ConvertTo(kF32, hn::PromoteTo(kI32, hn::LoadU(hn::Rebind<int8_t, decltype(kF32)>(), from)));
}
HWY_INLINE Floats load_halves(const std::byte* from) {
  return load_floats(reinterpret_cast<const hwy::float16_t*>(from));
}
HWY_INLINE void store_floats(Floats values, float* to) { hn::StoreU(values, kF32, to); }

template <int kBytes>
HWY_INLINE void prefetch_ahead(const std::byte* reading) {
  INGOT_UNROLL
  for (int line = 0; line < kBytes; line += kCacheLine) __builtin_prefetch(reading + kPrefetchBytes + line);
}

template <int kBytes>
HWY_INLINE void prefetch_ahead(const std::byte* reading, Fetching fetching) {
  if (fetching.second_level != 0) {
    INGOT_UNROLL
    for (int line = 0; line < kBytes; line += kCacheLine)
      __builtin_prefetch(reading + fetching.second_level + line, 0, 2);
  }
  if (fetching.first_level != 0) {
    INGOT_UNROLL
    for (int line = 0; line < kBytes; line += kCacheLine)
      __builtin_prefetch(reading + fetching.first_level + line);
  }
}

// Calls body.operator()<streams>().
HWY_INLINE void with_streams(Fetching fetching, auto body) {
  if (fetching.streams == 1) return body.template operator()<1>();
  if (fetching.streams == 2) return body.template operator()<2>();
  body.template operator()<kStreams>();
}

struct WholeVector {
  static size_t count() { return kLanes; }
  static Floats load(const float* from) { return load_floats(from); }
  static void store(Floats values, float* to) { store_floats(values, to); }
};

// Its other lanes are loaded as zeros.
struct PartialVector {
  size_t lanes;
  size_t count() const { return lanes; }
  Floats load(const float* from) const { return hn::LoadN(kF32, from, lanes); }
  void store(Floats values, float* to) const { hn::StoreN(values, kF32, to, lanes); }
};

// Calls body(index, vector) over `size` floats, where `vector` loads and stores without passing the end.
HWY_INLINE void for_vectors(int64_t size, auto body) {
  int64_t at = 0;
  for (; at + kLanes <= size; at += kLanes) body(at, WholeVector{});
  if (at < size) body(at, PartialVector{static_cast<size_t>(size - at)});
}

// Calls body.operator()<count>(), for a count from 1 to kMost.
template <int kMost>
HWY_INLINE void with_constant(int64_t count, auto body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_constant<kMost - 1>(count, body);
  }
  body.template operator()<kMost>();
}

}  // namespace
}  // namespace ingot::cpu
