// Weights in the matrix units' own order. Each lane of a warp finds its part of a tile in one place, and
// decodes it to f16 in its registers. A power of two for each row brings that row into f16's range.
//
// A lane has two rows, which are neighbouring features, so a gate and its partner meet in one thread. Of each
// it has pairs of columns. A Fragment is two such pairs of both rows.
#pragma once

#include "backends/cuda/hopper/kernels/activations.cuh"

namespace ingot::gpu::hopper {

// The first of a lane's two features in its strip.
__device__ inline int feature_of_lane() { return lane_index() / 4 * 2; }

template <int kColumns_>
struct TileColumns {
  static constexpr int kColumns = kColumns_, kSteps = kColumns / 16;

  // Of a lane's pair. Bytes come four to a register, and so two pairs lie side by side.
  __device__ static int column_of(int lane, int pair) {
    return kColumns == kSlab ? (8 * pair) + (lane % 4 * 2)
                             : (pair / 2 * 16) + (lane % 4 * 4) + (pair % 2 * 2);
  }
};

// Codes are only masked. As f16 they are then subnormal, in units of 2^-24, and one multiply-add makes
// weights of them. A second row's narrow codes stay four bits further up.
template <int kBits, int kGroups_, bool kOffsets_>
struct IntegerTile : TileColumns<kSlab> {
  static constexpr int kCodeBits = kBits, kGroups = kGroups_;
  static constexpr bool kOffsets = kOffsets_;
  static constexpr float kZero = 1 << (kBits - 1);
  __device__ static float unit(int row) { return row == 1 && kBits < 8 ? 0x1p-20F : 0x1p-24F; }

  struct alignas(4 * kGroups * (kOffsets ? 2 : 1)) Grids {
    __half2 of[kOffsets ? 2 : 1][kGroups];  // scales, and offsets, of a lane's two rows
  };
  // A word has the low four bits of a Fragment, with register i's in nibbles i and i + 4. Further bits follow
  // all lanes' words: pairs of bits in the same manner, or else each word's second half of whole bytes.
  uint4 words[kWarp * kBits / 4];
  Grids grids[kWarp / 4];

  struct Loaded {
    uint4 words, more;
    Grids grids;
  };

  __device__ Loaded load(int lane) const {
    Loaded loaded{words[lane], {}, grids[lane / 4]};
    if constexpr (kBits == 8) loaded.more = words[kWarp + lane];
    if constexpr (kBits == 6) {
      const uint2 more = reinterpret_cast<const uint2*>(words + kWarp)[lane];
      loaded.more = {more.x, more.y};
    }
    return loaded;
  }

  __device__ static __half2 decode(const Loaded& loaded, int pair, int row) {
    const int group = pair * kGroups / 8;
    const __half2 scales = loaded.grids.of[0][group];
    const __half2 offsets = kOffsets ? loaded.grids.of[kOffsets][group]
                                     : __hmul2(scales, __floats2half2_rn(-kZero * unit(0), -kZero * unit(1)));
    const auto own = [&](__half2 both) { return row == 0 ? __low2half2(both) : __high2half2(both); };
    return __hfma2(codes(loaded, pair, row), own(scales), own(offsets));
  }

  __device__ static float2 decode_exactly(const Loaded& loaded, int pair, int row) {
    const auto own = [&](int which) {
      const float2 both = __half22float2(loaded.grids.of[which][pair * kGroups / 8]);
      return row == 0 ? both.x : both.y;
    };
    const float2 levels = __half22float2(codes(loaded, pair, row));
    const float scale = own(0), offset = kOffsets ? own(kOffsets) : -kZero * unit(row) * scale;
    return {fmaf(levels.x, scale, offset), fmaf(levels.y, scale, offset)};
  }

  // What lift_of() must see of one weight, and the factor of a row with that lift.
  __device__ static float size_of(float /*level*/, float2 grid, int row) {
    return fmaxf(fabsf(grid.x), fabsf(grid.y) * unit(row));
  }
  __device__ static float lift_for(float size) { return lift_of<14>(size); }
  __device__ static float factor_of(float lift, int row) { return 1 / (lift * unit(row)); }

  __device__ void pack(auto levels_at, auto grid_at, const float (&lifts)[2]) {
    const int lane = lane_index();
    uint32_t own[8] = {};
    UNROLLED(pair, 8) UNROLLED(row, 2) {
      const float2 levels = levels_at(row, column_of(lane, pair));
      const auto first = static_cast<uint32_t>(levels.x), second = static_cast<uint32_t>(levels.y);
      const int index = (pair % 2 * 2) + row;
      if (kBits == 8) own[(pair % 2 * 4) + (pair / 2)] |= (first | second << 8) << 16 * row;
      if (kBits < 8) own[pair / 2] |= ((first | second << 16) & 0x000f000f) << 4 * index;
      if (kBits == 6) own[4 + (pair / 4)] |= (first >> 4 | second >> 4 << 16) << 2 * ((pair % 4 * 2) + row);
    }
    words[lane] = {own[0], own[1], own[2], own[3]};
    if constexpr (kBits == 8) words[kWarp + lane] = {own[4], own[5], own[6], own[7]};
    if constexpr (kBits == 6) reinterpret_cast<uint2*>(words + kWarp)[lane] = {own[4], own[5]};
    if (lane % 4 != 0) return;
    UNROLLED(group, kGroups) {
      const float2 upper = grid_at(0, kSlab / kGroups * group), lower = grid_at(1, kSlab / kGroups * group);
      grids[lane / 4].of[0][group] = __floats2half2_rn(upper.x * lifts[0], lower.x * lifts[1]);
      if constexpr (kOffsets) {
        grids[lane / 4].of[1][group] =
            __floats2half2_rn(upper.y * lifts[0] * unit(0), lower.y * lifts[1] * unit(1));
      }
    }
  }

  __device__ static __half2 codes(const Loaded& loaded, int pair, int row) {
    if (kBits == 8) {
      const uint32_t word = (pair % 2 == 0 ? &loaded.words.x : &loaded.more.x)[pair / 2];
      return bits_as<__half2>(__byte_perm(word, 0, row == 0 ? 0x4140 : 0x4342));
    }
    uint32_t bits = (&loaded.words.x)[pair / 2] >> pair % 2 * 8 & 0x000f000fU << 4 * row;
    if (kBits == 6) {
      const uint32_t more = (&loaded.more.x)[pair / 4];
      const int from = 2 * ((pair % 4 * 2) + row), to = 4 + (4 * row);
      bits |= (from > to ? more >> (from - to) : more << (to - from)) & 0x00030003U << to;
    }
    return bits_as<__half2>(bits);
  }
};

// f16 or E4M3, as the registers of four products. Since a row is lifted, f16 holds bf16 without loss.
template <int kBits>
struct FloatTile : TileColumns<kSlab * 16 / kBits> {
  static constexpr bool kIsFp8 = kBits == 8;
  static constexpr int kGroups = 0;

  uint4 fragments[4][kWarp];

  using Loaded = const uint4*;

  __device__ Loaded load(int lane) const { return &fragments[0][lane]; }

  __device__ static __half2 decode(Loaded loaded, int pair, int row) {
    const int index = kIsFp8 ? pair / 2 : pair;
    const uint4 words = loaded[index / 2 * kWarp];
    const uint32_t word = (&words.x)[(index % 2 * 2) + row];
    if (!kIsFp8) return bits_as<__half2>(word);
    return __nv_cvt_fp8x2_to_halfraw2(word >> pair % 2 * 16, __NV_E4M3);
  }

  __device__ static float2 decode_exactly(Loaded loaded, int pair, int row) {
    return __half22float2(decode(loaded, pair, row));
  }

  __device__ static float size_of(float level, float2 /*grid*/, int /*row*/) { return fabsf(level); }
  __device__ static float lift_for(float size) {
    if (!kIsFp8) return lift_of<15>(size);
    return lift_of<8>(size) * (size * lift_of<8>(size) > 448 ? 0.5F : 1);
  }
  __device__ static float factor_of(float lift, int /*row*/) { return 1 / lift; }

  __device__ void pack(auto levels_at, auto /*grid_at*/, const float (&lifts)[2]) {
    const int lane = lane_index();
    uint32_t own[4][4] = {};
    UNROLLED(pair, this->kColumns / 8) UNROLLED(row, 2) {
      const float2 levels = levels_at(row, this->column_of(lane, pair));
      const float first = levels.x * lifts[row], second = levels.y * lifts[row];
      const int index = kIsFp8 ? pair / 2 : pair;
      own[index / 2][(index % 2 * 2) + row] |=
          kIsFp8 ? pack_fp8(first, second) << pair % 2 * 16 : pack_f16(first, second);
    }
    UNROLLED(i, 4) fragments[i][lane] = {own[i][0], own[i][1], own[i][2], own[i][3]};
  }
};

template <typename Tile>
__device__ void decode_fragment(const typename Tile::Loaded& loaded, int step, Fragment& fragment) {
  UNROLLED(i, 4) fragment[i] = bits_as<uint32_t>(Tile::decode(loaded, (2 * step) + (i / 2), i % 2));
}

// A block's last strips may hang over the end. They repeat the last, and are not stored.
template <typename Tile>
__device__ const Tile* tile_at(const Weights& weights, int expert, int strip, int slab) {
  const int64_t index = (expert * weights.strips) + min(strip, weights.strips - 1);
  return static_cast<const Tile*>(weights.tiles) + (index * weights.slabs) + slab;
}

// Those of an even feature and the next.
__device__ inline float2 factors_at(const Weights& weights, int expert, int feature) {
  return __ldg(
      reinterpret_cast<const float2*>(weights.factors + (expert * weights.strips * kStripRows) + feature));
}

}  // namespace ingot::gpu::hopper
