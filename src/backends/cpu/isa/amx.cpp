// Intel's matrix units. A tile of sums has 16 rows of the input and one panel, and 16 lines of a panel of
// bf16 are the units' right operand as they lie.
#include "backends/cpu/kernels/avx512_dot.h"

namespace ingot::cpu {
namespace {

constexpr int kTileSide = 16;
static_assert(kMatrixTileRows == 2 * kTileSide && kPanelRows == kTileSide);

// The compiler does not know that tiles are loaded from memory and stored there.
HWY_INLINE void settle_memory() { asm volatile("" ::: "memory"); }

HWY_INLINE __m512i as_bf16(Floats first, Floats second) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(second.raw, first.raw));
}

// With two terms, an activation has 16 bits of fraction, and so loses nothing that matters.
template <int kTerms>
struct Tiles {
  static constexpr int kPanels = 2, kRunBlocks = 16;
  static constexpr int kBlockBytes = kBlock * kPanelRows * 2, kRowBytes = kTerms * kCacheLine;

  struct Weights {
    const std::byte* of[kPanels];
    Integers narrowed[kPanels][kRunBlocks * kBlock / 2];
  };

  // Tiles 0 to 3 hold sums, 4 and 5 activations, and 6 and 7 weights.
  Tiles() {
    struct alignas(kCacheLine) Shapes {
      uint8_t palette[16] = {1};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Shapes kShapes;
    _tile_loadconfig(&kShapes);
  }
  ~Tiles() { _tile_release(); }
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;

  static void stage(const float* x, int64_t width, std::byte* to, int64_t stride) {
    for (int64_t at = 0; at < width; at += kBlock, to += stride) {
      const Floats first = hn::LoadN(kF32, x + at, width - at),
                   second = hn::LoadN(kF32, x + at + kLanes, larger(width - at - kLanes, 0));
      const __m512i rounded = as_bf16(first, second);
      _mm512_storeu_si512(to, rounded);
      if constexpr (kTerms == 2) {
        const auto widened = [](__m256i half) {
          return hn::BitCast(kF32, hn::ShiftLeft<16>(Integers{_mm512_cvtepu16_epi32(half)}));
        };
        _mm512_storeu_si512(to + kCacheLine,
                            as_bf16(first - widened(_mm512_castsi512_si256(rounded)),
                                    second - widened(_mm512_extracti64x4_epi64(rounded, 1))));
      }
    }
  }

  static void narrow(const Product& product, Run run, int slot, Weights& weights) {
    if constexpr (kTerms == 2) {
      weights.of[slot] = bf16_codes_of(product, run, weights.narrowed[slot]);
    } else {
      Integers* pairs = weights.narrowed[slot];
      weights.of[slot] = reinterpret_cast<const std::byte*>(pairs);
      // From [column][row] to [row][column].
      const Integers rows = hn::Iota(kI32, 0), order = paired(rows, rows + hn::Set(kI32, kLanes));
      decode_blocks(product, run.panel, run.first, run.blocks,
                    [=](int64_t column, int /*part*/, Floats even, Floats odd) {
                      pairs[column / 2] = {_mm512_permutexvar_epi16(order.raw, as_bf16(even, odd))};
                    });
    }
  }

  static HWY_NOINLINE void multiply(const Weights& weights, const std::byte* x, int64_t step, int64_t blocks,
                                    bool adds, float* totals, Upcoming<kPanels>& upcoming) {
    constexpr int64_t kStride = kBandStride * sizeof(float);
    float* lower = totals + kTileSide * kBandStride;
    settle_memory();
    if (adds) {
      _tile_loadd(0, totals, kStride);
      _tile_loadd(1, totals + kPanelRows, kStride);
      _tile_loadd(2, lower, kStride);
      _tile_loadd(3, lower + kPanelRows, kStride);
    } else {
      _tile_zero(0);
      _tile_zero(1);
      _tile_zero(2);
      _tile_zero(3);
    }
    for (int64_t block = 0; block < blocks; ++block, x += step) {
      upcoming.fetch(2 * kTerms);
      _tile_loadd(6, weights.of[0] + block * kBlockBytes, kCacheLine);
      _tile_loadd(7, weights.of[1] + block * kBlockBytes, kCacheLine);
      INGOT_UNROLL
      for (int term = 0; term < kTerms; ++term) {
        _tile_stream_loadd(4, x + term * kCacheLine, kRowBytes);
        _tile_dpbf16ps(0, 4, 6);
        _tile_dpbf16ps(1, 4, 7);
        _tile_stream_loadd(5, x + kTileSide * kRowBytes + term * kCacheLine, kRowBytes);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
      }
    }
    _tile_stored(0, totals, kStride);
    _tile_stored(1, totals + kPanelRows, kStride);
    _tile_stored(2, lower, kStride);
    _tile_stored(3, lower + kPanelRows, kStride);
    settle_memory();
  }
};

}  // namespace

constinit const Kernels kAmxKernels =
    make_kernels<QuadDot<add_products>, Units<Shorts<add_pairs>, Tiles<1>, Tiles<2>>>("amx", "AMX");

}  // namespace ingot::cpu
