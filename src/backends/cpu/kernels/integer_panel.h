// A panel of integer weights times a tile of quantized rows.
//
// A vector holds four codes, a quad, of each of several matrix rows. Multiplied by four activations,
// broadcast, it adds to one output in each 32-bit lane, so nothing is ever summed across lanes.
#pragma once

#include "backends/cpu/kernels/grids.h"

namespace ingot::cpu {
namespace {

constexpr int kQuads = kBlock / 4;

// A `Dot` is an instruction set's way to multiply bytes.
struct DotDefaults {
  static constexpr bool kSignedCodes = false;  // whether it takes a code's top bit for a sign
  static constexpr bool kSquares = false;      // whether it multiplies two rows at once, as isa/neon_i8mm.cpp
};

// For those that add four products to each lane in one step. isa/avx2.cpp has another kind.
template <Integers (*kAddProducts)(Integers, UnsignedBytes, SignedBytes)>
struct QuadDot : DotDefaults {
  static constexpr int kDigitBits = 8;  // wider codes are split into digits
  using Partial = Integers;             // sums one digit over a block

  static HWY_INLINE Partial zero() { return hn::Zero(kI32); }
  static HWY_INLINE Partial add(Partial sums, UnsignedBytes digits, SignedBytes x) {
    return kAddProducts(sums, digits, x);
  }
  static HWY_INLINE Integers widen(Partial sums, int /*digit*/) { return sums; }
};

inline void quantize_block(const float* from, float sum_factor, QuantizedBlock& to) {
  // Compared as integers, a NaN is the largest of all, and so spoils the scale instead of going unseen.
  Integers magnitudes = hn::Zero(kI32);
  INGOT_UNROLL
  for (int at = 0; at < kBlock; at += kLanes) {
    magnitudes = hn::Max(magnitudes, hn::BitCast(kI32, hn::Abs(load_floats(from + at))));
  }
  const Floats largest = hn::BitCast(kF32, hn::MaxOfLanes(kI32, magnitudes));
  const Floats factor = hn::IfThenElseZero(largest > splat(1e-35F), splat(127) / largest);
  Integers sums = hn::Zero(kI32);
  INGOT_UNROLL
  for (int at = 0; at < kBlock; at += kLanes) {
    constexpr hn::Rebind<int8_t, decltype(kI32)> kNarrow;
    const Integers codes = hn::NearestInt(load_floats(from + at) * factor);
    hn::StoreU(hn::DemoteTo(kNarrow, codes), kNarrow, to.codes + at);
    sums += codes;
  }
  to.scale = hn::GetLane(largest) * (1.0F / 127);
  to.sum = static_cast<float>(hn::ReduceSum(kI32, sums)) * to.scale * sum_factor;
}

inline void quantize_halves(const float* from, QuantizedHalves& to) {
  quantize_block(from, 1, to);
  int second = 0;
  for (int at = kBlock / 2; at < kBlock; ++at) second += to.codes[at];
  to.second_sum = static_cast<float>(second) * to.scale;
  to.sum -= to.second_sum;
}

HWY_INLINE UnsignedBytes nibbles(UnsignedBytes bytes, bool high) {
  return high ? hn::ShiftRight<4>(bytes) : hn::And(bytes, hn::Set(kU8, 15));
}

// kWidth bits of each byte, moved from bit `from` to bit kTo.
template <int kWidth, int kTo>
HWY_INLINE UnsignedBytes field_of(UnsignedBytes bytes, int from) {
  const auto pairs = hn::BitCast(kI16, bytes);
  const auto moved =
      from >= kTo ? hn::ShiftRightSame(pairs, from - kTo) : hn::ShiftLeftSame(pairs, kTo - from);
  return hn::And(hn::BitCast(kU8, moved), hn::Set(kU8, ((1 << kWidth) - 1) << kTo));
}

// The top two bits of each byte, moved down to bit `kTo`.
template <int kTo>
HWY_INLINE UnsignedBytes top_bits(UnsignedBytes bytes) {
  return hn::And(hn::BitCast(kU8, hn::ShiftRight<6 - kTo>(hn::BitCast(kI16, bytes))), hn::Set(kU8, 3 << kTo));
}

// One quad of each row in a part of the panel, from a block in the order of quant/block.h.
template <int kBits>
HWY_INLINE UnsignedBytes quad_codes(const std::byte* block, int quad, int part) {
  const auto line = [=](int index) __attribute__((always_inline)) {
    return hn::LoadU(kU8, reinterpret_cast<const uint8_t*>(block) + (index * kPanelRows + part * kLanes) * 4);
  };
  if constexpr (kBits == 8) {
    return line(quad);
  } else if constexpr (kBits == 4) {
    return nibbles(line(quad % 4), quad >= 4);
  } else if constexpr (kBits == 6) {
    const int first = quad / 4 * 3;
    if (quad % 4 < 3) return hn::And(line(first + quad % 4), hn::Set(kU8, 63));
    return hn::Or3(top_bits<0>(line(first)), top_bits<2>(line(first + 1)), top_bits<4>(line(first + 2)));
  } else if constexpr (kBits == 2) {
    return field_of<2, 0>(line(quad % 2), quad / 2 * 2);
  } else {
    constexpr int kLow = kBits & 4, kMiddle = kBits & 2;
    UnsignedBytes codes = field_of<1, kBits - 1>(line(kBits - 1), quad);
    if constexpr (kLow != 0) codes = hn::Or(codes, nibbles(line(quad % 4), quad >= 4));
    if constexpr (kMiddle != 0) codes = hn::Or(codes, field_of<2, kLow>(line(kLow + quad % 2), quad / 2 * 2));
    return codes;
  }
}

template <typename Dot, int kStoredBits, Method kMethod>
class IntegerPanel {
  static constexpr int kBits = kMethod == Method::kTable ? 8 : kStoredBits;  // of what is multiplied
  static constexpr int kGroups = kMethod == Method::kHalves ? 2 : 1;         // in a block
  static constexpr int kGroupQuads = kQuads / kGroups;
  using Staged = hwy::If<kGroups == 2, QuantizedHalves, QuantizedBlock>;
  static constexpr int kDigits = kBits == 2 * Dot::kDigitBits ? 2 : 1;
  // Five or six bits are too many for narrow sums to hold a block, and too few to be worth a second digit.
  static constexpr bool kWidensEarly = kBits < 8 && kBits > Dot::kDigitBits;
  static constexpr int kQuadsPerSum = !kWidensEarly ? kGroupQuads : kBits == 5 ? 4 : 2;
  static constexpr int kVectors = kPanelVectors * kDigits;  // for each quad
  static constexpr int kBlockBytes = kPanelRows * kBlock * kStoredBits / 8;
  // Whether 128 is taken from each code, to make it a signed byte.
  static constexpr bool kCentred = kBits == 8 && Dot::kSignedCodes;
  static constexpr int kRowRegisters =
      kVectors * (kWidensEarly ? 2 : 1) * sizeof(typename Dot::Partial) / sizeof(Integers);

 public:
  // Their partial sums fill at most half the registers.
  static constexpr int kRowsAtOnce = HWY_MIN(4, kRegisters / 2 / kRowRegisters);

  // For a single row, and a panel of each stream.
  static void stripe(const Product& product, const int64_t* panels, float* out, int64_t out_stride) {
    const Fetching fetching = product.fetching;
    const int lead = HWY_MAX(fetching.first_level, fetching.second_level);
    Floats totals[kStreams * kPanelVectors];
    for (Floats& total : totals) total = splat(0);
    const auto* x = reinterpret_cast<const Staged*>(product.staged);
    for (int64_t index = 0; index < product.blocks; ++index) {
      for (int stream = 0; stream < fetching.streams; ++stream) {
        const Block block(product, panels[stream], index);
        prefetch_ahead<kBlockBytes>(block.codes, fetching);
        if (kMethod == Method::kPlain && lead != 0)
          __builtin_prefetch(product.scales + group_at(product, panels[stream], index) + lead / 4);
        add_packed_block<1>(block, x + index, totals + stream * kPanelVectors);
      }
    }
    for (int stream = 0; stream < fetching.streams; ++stream) store_row(totals, stream, out, out_stride);
  }

  // For up to kRowsAtOnce rows, which use each code once, as it is unpacked.
  template <int kRows>
  static void few_rows(const Product& product, int64_t panel, const std::byte* tile, int64_t /*rows*/,
                       float* out, int64_t out_stride) {
    Floats totals[kRows * kPanelVectors];
    INGOT_UNROLL
    for (Floats& total : totals) total = splat(0);
    const auto* x = reinterpret_cast<const Staged*>(tile);
    for (int64_t index = 0; index < product.blocks; ++index, x += kRows) {
      const Block block(product, panel, index);
      block.prefetch(product, panel, index);
      add_packed_block<kRows>(block, x, totals);
    }
    INGOT_UNROLL
    for (int row = 0; row < kRows; ++row) store_row(totals, row, out, out_stride);
  }

  // Unpacks each block once for the whole tile, whose totals stay in the first-level cache.
  static void many_rows(const Product& product, int64_t panel, const std::byte* tile, int64_t rows,
                        float* out, int64_t out_stride) {
    Floats totals[kIntegerTileRows * kPanelVectors];
    for (int64_t index = 0; index < rows * kPanelVectors; ++index) totals[index] = splat(0);
    const auto* x = reinterpret_cast<const Staged*>(tile);
    for (int64_t index = 0; index < product.blocks; ++index, x += rows) {
      const Block block(product, panel, index);
      block.prefetch(product, panel, index);
      UnsignedBytes unpacked[kQuads * kVectors];
      INGOT_UNROLL
      for (int i = 0; i < kQuads * kVectors; ++i)
        unpacked[i] = block.template operand<Dot::kSquares>(i / kVectors, i % kVectors);
      const auto digits = [&](int quad, int vector) { return unpacked[quad * kVectors + vector]; };
      int64_t row = 0;
      for (; row + kRowsAtOnce <= rows; row += kRowsAtOnce) {
        // If they cannot all stay in registers, none should crowd out the partial sums.
        if constexpr (kQuads * kVectors > kRegisters / 2) asm("" : "+m"(unpacked));
        add_block<kRowsAtOnce, Dot::kSquares>(block, digits, x + row, totals + row * kPanelVectors);
      }
      for (; row < rows; ++row)
        add_block<1, Dot::kSquares>(block, digits, x + row, totals + row * kPanelVectors);
    }
    for (int64_t row = 0; row < rows; ++row) store_row(totals, row, out, out_stride);
  }

 private:
  // Where a block's group lies in a plane of f16 scales.
  static HWY_INLINE int64_t group_at(const Product& product, int64_t panel, int64_t block) {
    return (panel * product.scale_units + (block >> product.group_shift)) * kPanelRows * 2;
  }

  // 32 columns of the panel.
  struct Block {
    HWY_INLINE Block(const Product& product, int64_t panel, int64_t index)
        : codes(product.codes + panel * product.panel_bytes + index * kBlockBytes) {
      if constexpr (kMethod == Method::kPlain) {
        load_scales(product.scales + group_at(product, panel, index), ScaleType::kF16, 0, grids[0].scales);
      } else if constexpr (kGroups == 2) {
        load_grids<true>(product, panel, 2 * index, grids[0]);
        load_grids<true>(product, panel, 2 * index + 1, grids[1]);
      } else {
        load_grids<false>(product, panel, index >> product.group_shift, grids[0]);
        if constexpr (kMethod == Method::kTable) table = hn::LoadDup128(kU8, product.table_bytes);
        INGOT_UNROLL
        for (int part = 0; part < kPanelVectors; ++part) {
          Floats &scale = grids[0].scales[part], &offset = grids[0].offsets[part];
          if constexpr (kMethod == Method::kTable) {
            scale *= splat(product.table_step);
            offset = scale * splat(-kTableZero);
          }
          if constexpr (kCentred) offset = hn::MulAdd(scale, splat(128), offset);
        }
      }
    }

    HWY_INLINE void prefetch(const Product& product, int64_t panel, int64_t index) const {
      prefetch_ahead<kBlockBytes>(codes);
      if constexpr (kMethod == Method::kPlain)
        __builtin_prefetch(product.scales + group_at(product, panel, index) + kPrefetchBytes / 4);
    }

    template <bool kSquares>
    HWY_INLINE UnsignedBytes operand(int quad, int vector) const {
      if constexpr (kSquares) {
        return Dot::pair(digits(quad & ~1, vector), digits(quad | 1, vector), quad % 2);
      } else {
        return digits(quad, vector);
      }
    }

    // Vectors count [part of the panel][digit].
    HWY_INLINE UnsignedBytes digits(int quad, int vector) const {
      UnsignedBytes whole = quad_codes<kStoredBits>(codes, quad, vector / kDigits);
      if constexpr (kMethod == Method::kTable) whole = hn::TableLookupBytes(table, whole);
      if constexpr (kCentred) return hn::Xor(whole, hn::Set(kU8, 128));
      return kDigits == 1 ? whole : nibbles(whole, vector % kDigits == 1);
    }

    const std::byte* codes;
    PanelGrids grids[kGroups];
    UnsignedBytes table;
  };

  static HWY_INLINE SignedBytes broadcast(const QuantizedBlock& x, int quad) {
    int32_t word = 0;
    __builtin_memcpy(&word, x.codes + 4 * quad, sizeof(word));
    return hn::BitCast(kI8, hn::Set(kI32, word));
  }

  template <int kRows>
  static HWY_INLINE void add_quads(int first_step, const auto& digits, const Staged* x, Integers* exact) {
    typename Dot::Partial partials[kRows * kVectors];
    INGOT_UNROLL
    for (auto& partial : partials) partial = Dot::zero();
    INGOT_UNROLL
    for (int turn = 0; turn < kQuadsPerSum; ++turn) {
      const int step = first_step + turn;
      const int quad =
          kBits == 6 || kGroups == 2 ? step : step / 2 + step % 2 * 4;  // all of a byte while it is at hand
      INGOT_UNROLL
      for (int index = 0; index < kRows * kVectors; ++index) {
        partials[index] =
            Dot::add(partials[index], digits(quad, index % kVectors), broadcast(x[index / kVectors], quad));
      }
    }
    INGOT_UNROLL
    for (int index = 0; index < kRows * kVectors; ++index)
      exact[index / kDigits] += Dot::widen(partials[index], index % kDigits);
  }

  template <int kRows>
  static HWY_INLINE void add_packed_block(const Block& block, const Staged* x, Floats* totals) {
    constexpr bool kSquares = Dot::kSquares && kRows > 1;
    add_block<kRows, kSquares>(
        block, [&](int quad, int vector) { return block.template operand<kSquares>(quad, vector); }, x,
        totals);
  }

  template <int kRows, bool kSquares>
  static HWY_INLINE void add_block(const Block& block, const auto& digits, const Staged* x, Floats* totals) {
    add_group<kRows, kSquares, 0>(block.grids[0], digits, x, totals);
    if constexpr (kGroups == 2) add_group<kRows, kSquares, kGroupQuads>(block.grids[1], digits, x, totals);
  }

  template <int kRows, bool kSquares, int kFirstQuad>
  static HWY_INLINE void add_group(const PanelGrids& grids, const auto& digits, const Staged* x,
                                   Floats* totals) {
    Integers exact[kRows * kPanelVectors];
    if constexpr (kSquares) {
      Dot::template multiply<kRows, kFirstQuad, kGroupQuads>(digits, x, exact);
    } else {
      INGOT_UNROLL
      for (Integers& each : exact) each = hn::Zero(kI32);
      INGOT_UNROLL
      for (int step = 0; step < kGroupQuads; step += kQuadsPerSum)
        add_quads<kRows>(kFirstQuad + step, digits, x, exact);
    }
    INGOT_UNROLL
    for (int index = 0; index < kRows * kPanelVectors; ++index) {
      const int row = index / kPanelVectors, part = index % kPanelVectors;
      const Floats products = hn::ConvertTo(kF32, exact[index]), scale = splat(x[row].scale);
      Floats sum = splat(x[row].sum);
      if constexpr (kFirstQuad > 0) sum = splat(x[row].second_sum);
      if constexpr (kMethod != Method::kPlain) {
        totals[index] = hn::MulAdd(products * scale, grids.scales[part],
                                   hn::MulAdd(sum, grids.offsets[part], totals[index]));
      } else if constexpr (kCentred) {  // 128 is the zero point, so the sum has nothing left to supply
        totals[index] = hn::MulAdd(products * scale, grids.scales[part], totals[index]);
      } else {
        totals[index] = hn::MulAdd(hn::MulAdd(products, scale, sum), grids.scales[part], totals[index]);
      }
    }
  }

  static HWY_INLINE void store_row(const Floats* totals, int64_t row, float* out, int64_t out_stride) {
    INGOT_UNROLL
    for (int part = 0; part < kPanelVectors; ++part) {
      store_floats(totals[row * kPanelVectors + part], out + row * out_stride + part * kLanes);
    }
  }
};

}  // namespace
}  // namespace ingot::cpu
