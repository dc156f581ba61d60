// A band of rows times some panels, in pairs of 16-bit numbers. Weights are narrowed a run of columns at a
// time, into the first-level cache, and all the band's rows pass them there.
//
// A `Unit` is one way to multiply pairs. It stages a row, narrows a run, and multiplies a tile by that.
#pragma once

#include "backends/cpu/kernels/borrowed_panel.h"
#include "backends/cpu/kernels/decoded_panel.h"

namespace ingot::cpu {
namespace {

// Some blocks of one panel.
struct Run {
  int64_t panel;
  int64_t first;
  int64_t blocks;
};

HWY_INLINE const std::byte* codes_of(const Product& product, int64_t panel, int64_t block) {
  return product.codes + panel * product.panel_bytes + block * kPanelRows * kBlock * product.bits / 8;
}

// Those of a run of bf16. `room` holds as many, for rows that are borrowed.
HWY_INLINE const std::byte* bf16_codes_of(const Product& product, Run run, void* room) {
  if (product.borrowed == nullptr) return codes_of(product, run.panel, run.first);
  turn_into_panel(product, run.panel, run.first, run.blocks, static_cast<float*>(room));
  return static_cast<const std::byte*>(room);
}

// Fetches the weights that are narrowed next, a few lines at each step of the work on these.
template <int kPanels>
class Upcoming {
 public:
  // For `run`, and the same of the next panels.
  HWY_INLINE Upcoming(const Product& product, Run run) {
    if (product.borrowed == nullptr) {
      for (int slot = 0; slot < kPanels; ++slot)
        starts_[slot * kPanelRows] = codes_of(product, run.panel + slot, run.first);
      bytes_ = run.blocks * kPanelRows * kBlock * product.bits / 8;
      return;
    }
    find_panel_rows(product, run.panel, kPanels * kPanelRows, starts_);
    for (const std::byte*& start : starts_) start += run.first * kBf16BlockBytes;
    pieces_ = kPanelRows;
    bytes_ = run.blocks * kBf16BlockBytes + 1;  // a row need not start a line
  }

  HWY_INLINE void fetch(int lines) {
    for (; lines > 0 && piece_ < pieces_; --lines) {
      INGOT_UNROLL
      for (int slot = 0; slot < kPanels; ++slot)
        __builtin_prefetch(starts_[slot * kPanelRows + piece_] + at_, 0, 2);
      at_ += kCacheLine;
      if (at_ >= bytes_) at_ = 0, ++piece_;
    }
  }

 private:
  const std::byte* starts_[kPanels * kPanelRows];  // of each panel's pieces
  int64_t pieces_ = 1, bytes_ = 0;
  int64_t piece_ = 0, at_ = 0;
};

// The low halves of both.
HWY_INLINE Integers paired(Integers even, Integers odd) {
  return hn::Or(hn::And(even, hn::Set(kI32, 0xffff)), hn::ShiftLeft<16>(odd));
}

// A tile's rows past the product's last are whatever follows in memory, and their totals are dropped.
template <typename Unit>
void multiply_runs(const Product& product, Range rows, Range panels, float* totals) {
  typename Unit::Weights weights;
  for (int64_t first = 0; first < product.blocks; first += Unit::kRunBlocks) {
    const int64_t blocks = smaller(Unit::kRunBlocks, product.blocks - first);
    for (int64_t panel = panels.first; panel < panels.last; panel += Unit::kPanels) {
      for (int slot = 0; slot < Unit::kPanels; ++slot)
        Unit::narrow(product, {smaller(panel + slot, product.panels - 1), first, blocks}, slot, weights);
      Run next{panel + Unit::kPanels, first, blocks};
      if (next.panel >= panels.last)
        next = first + blocks < product.blocks ? Run{panels.first, first + blocks, blocks}
                                               : Run{panels.last, 0, blocks};
      Upcoming<Unit::kPanels> upcoming(product, next);
      for (int64_t row = rows.first; row < rows.last; row += product.tile_rows) {
        const int64_t step = smaller(product.tile_rows, product.rows - row) * product.staged_block_bytes;
        Unit::multiply(
            weights, product.staged + row * product.blocks * product.staged_block_bytes + first * step, step,
            blocks, first > 0,
            totals + (row - rows.first) * kBandStride + (panel - panels.first) * kPanelRows, upcoming);
      }
    }
  }
}

// Each side of a run is scaled to a Euclidean length of just under 2^15, so by Cauchy and Schwarz no sum can
// overflow. Rounding then loses 1.4e-4 of each side, however its numbers are spread.
template <Integers (*kAddPairs)(Integers sums, Integers weights, Integers x)>
struct Shorts {
  static constexpr int kPanels = kPairsPanels ? 2 : 1, kVectors = kPanels * kPanelVectors;
  static constexpr int kRunBlocks = 8, kRunColumns = kRunBlocks * kBlock;

  struct Weights {
    Integers pairs[kRunColumns / 2][kVectors];
    Floats scales[kVectors];
  };

  static void stage(const float* x, int64_t width, std::byte* to, int64_t stride) {
    for (int64_t first = 0; first < width; first += kRunColumns) {
      const int64_t count = smaller(kRunColumns, width - first);
      const Floats scale = scale_for(
          [&](auto take) {
            for_vectors(count, [&](int64_t at, auto vector) { take(vector.load(x + first + at)); });
          },
          /*across_lanes=*/true);
      const Floats factor = splat(1) / scale;
      for (int64_t start = 0; start < count; start += kBlock, to += stride) {
        auto& block = *reinterpret_cast<ShortBlock*>(to);
        INGOT_UNROLL
        for (int at = 0; at < kBlock; at += kLanes) {
          constexpr hn::Rebind<int16_t, decltype(kI32)> kNarrow;
          const Floats values = hn::LoadN(kF32, x + first + start + at, larger(count - start - at, 0));
          hn::StoreU(hn::DemoteTo(kNarrow, hn::NearestInt(values * factor)), kNarrow, block.codes + at);
        }
        block.scale = hn::GetLane(scale);
      }
    }
  }

  static void narrow(const Product& product, Run run, int slot, Weights& weights) {
    alignas(kCacheLine) float decoded[kRunColumns * kPanelRows];
    if (product.encoding == Encoding::kF16)
      return round<Encoding::kF16>(codes_of(product, run.panel, run.first), run.blocks, slot, weights);
    if (product.encoding == Encoding::kBF16)
      return round<Encoding::kBF16>(bf16_codes_of(product, run, decoded), run.blocks, slot, weights);
    decode_to_floats(product, run.panel, run.first, run.blocks, decoded);
    round<Encoding::kF32>(reinterpret_cast<const std::byte*>(decoded), run.blocks, slot, weights);
  }

  static HWY_NOINLINE void multiply(const Weights& weights, const std::byte* tile, int64_t step,
                                    int64_t blocks, bool adds, float* totals, Upcoming<kPanels>& upcoming) {
    Integers sums[kFloatTileRows * kVectors];
    INGOT_UNROLL
    for (Integers& sum : sums) sum = hn::Zero(kI32);
    const auto* pairs = weights.pairs;
    for (const std::byte *x = tile, *end = tile + blocks * step; x < end; x += step) {
      upcoming.fetch(2);
      for (const std::byte *at = x, *last = x + 2 * kBlock; at < last; at += 4, ++pairs) {
        INGOT_UNROLL
        for (int row = 0; row < kFloatTileRows; ++row) {
          int32_t two = 0;
          __builtin_memcpy(&two, at + row * sizeof(ShortBlock), sizeof two);
          INGOT_UNROLL
          for (int part = 0; part < kVectors; ++part)
            sums[row * kVectors + part] =
                kAddPairs(sums[row * kVectors + part], (*pairs)[part], hn::Set(kI32, two));
        }
      }
    }
    INGOT_UNROLL
    for (int index = 0; index < kFloatTileRows * kVectors; ++index) {
      float* total = totals + index / kVectors * kBandStride + index % kVectors * kLanes;
      const Floats sum = hn::ConvertTo(kF32, sums[index]) * weights.scales[index % kVectors];
      const float scale = reinterpret_cast<const ShortBlock*>(tile)[index / kVectors].scale;
      store_floats(hn::MulAdd(sum, splat(scale), adds ? load_floats(total) : splat(0)), total);
    }
  }

 private:
  // Numbers are lifted or lowered by 2^70 if their squares would leave the range of a float.
  static HWY_INLINE Floats scale_for(auto for_each, bool across_lanes) {
    const auto squares_times = [&](Floats lift) {
      Floats even = splat(0), odd = splat(0);  // in turn, so that no addition waits for the one before
      for_each([&](Floats values) {
        const Floats lifted = values * lift, sum = hn::MulAdd(lifted, lifted, even);
        even = odd, odd = sum;
      });
      return across_lanes ? hn::SumOfLanes(kF32, even + odd) : even + odd;
    };
    Floats lift = splat(1), squares = squares_times(lift);
    const auto is_tiny = squares<splat(0x1p-80F), is_huge = squares> splat(0x1p100F);
    if (!hn::AllFalse(kF32, hn::Or(is_tiny, is_huge))) {
      lift = hn::IfThenElse(is_tiny, splat(0x1p70F), hn::IfThenElse(is_huge, splat(0x1p-70F), lift));
      squares = squares_times(lift);
    }
    return hn::MulAdd(hn::Sqrt(squares), splat(1.0F / 32700) / lift, splat(0x1p-126F));
  }

  template <Encoding kEncoding>
  static void round(const std::byte* codes, int64_t blocks, int slot, Weights& weights) {
    constexpr int kPairBytes = 2 * kPanelRows * (kEncoding == Encoding::kF32 ? 4 : 2);
    for (int part = 0; part < kPanelVectors; ++part) {
      const auto column = [&](int64_t pair, int which) {
        return load_column<kEncoding>(codes + pair * kPairBytes, which, part);
      };
      const Floats scale = scale_for(
          [&](auto take) {
            for (int64_t pair = 0; pair < blocks * kBlock / 2; ++pair)
              take(column(pair, 0)), take(column(pair, 1));
          },
          /*across_lanes=*/false);
      const Floats factor = splat(1) / scale;
      weights.scales[slot * kPanelVectors + part] = scale;
      for (int64_t pair = 0; pair < blocks * kBlock / 2; ++pair) {
        weights.pairs[pair][slot * kPanelVectors + part] =
            paired(hn::NearestInt(column(pair, 0) * factor), hn::NearestInt(column(pair, 1) * factor));
      }
    }
  }
};

// For an instruction set that lacks a unit.
struct NoUnit {};
template <typename Unit>
constexpr bool kIsUnit = !hwy::IsSame<Unit, NoUnit>();

// The units of an instruction set, by Pairs.
template <typename ShortsUnit = NoUnit, typename TilesUnit = NoUnit, typename SplitTilesUnit = NoUnit>
struct Units {
  static constexpr bool kHasShorts = kIsUnit<ShortsUnit>, kHasTiles = kIsUnit<TilesUnit>,
                        kHasSplitTiles = kIsUnit<SplitTilesUnit>;

  static HWY_INLINE void with([[maybe_unused]] Pairs pairs, [[maybe_unused]] auto use) {
    if constexpr (kHasShorts) {
      if (pairs == Pairs::kShorts) use.template operator()<ShortsUnit>();
    }
    if constexpr (kHasTiles) {
      if (pairs == Pairs::kTiles) use.template operator()<TilesUnit>();
    }
    if constexpr (kHasSplitTiles) {
      if (pairs == Pairs::kSplitTiles) use.template operator()<SplitTilesUnit>();
    }
  }
};

}  // namespace
}  // namespace ingot::cpu
