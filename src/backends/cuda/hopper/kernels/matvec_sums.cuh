// The arithmetic of matvec.cuh: one warp's sums over some tiles of some strips. It is bound by the number of
// instructions, which must stay well under what the memory's pace allows.
#pragma once

#include "backends/cuda/hopper/kernels/tiles.cuh"
#include "backends/cuda/hopper/kernels/warp.cuh"

namespace ingot::gpu::hopper {

// A stage's Activations.
struct StagedInput {
  const uint4* data;
  int tokens;
  int slabs;

  // In lanes: a lane's right operands for the two steps of a group of 32 columns.
  __device__ const uint4* of(int group, int token) const {
    return data + ((((group * tokens) + min(token, tokens - 1)) * 4) + (threadIdx.x % 4));
  }
};

// A product has 8 columns. With fewer tokens, each of 8 / kTokens groups of weights gets columns of its own,
// by meeting zeros in the others, so that all of them are scaled at once.
//
// Codes are only masked. As bf16 they are then subnormal, in units of 2^-133 or, in a lane's second row, of
// 16 times that. The sums start at what the codes' zero is worth, or offsets meet the sum of the
// inputs, so no weight is ever rounded.
template <typename Tile, int kTokens, int kStrips>
struct MaskedSums {
  static constexpr int kGroups = 8 / kTokens;
  static constexpr int kSlabs = std::max(kGroups / 2, 1);  // that add() takes

  float4 sums[kStrips] = {};

  template <int kStageSlabs>
  __device__ void add(const Tile (&tiles)[kStrips][kStageSlabs], int slab, StagedInput x) {
    constexpr int kChains = kStrips == 1 && kGroups > 2 ? 2 : 1;  // a product waits for the one before it
    const int column = lane_index() / 4, own_group = column / kTokens;
    uint4 codes[kStrips][kSlabs];
    UNROLLED(n, kStrips) UNROLLED(i, kSlabs) codes[n][i] = tiles[n][slab + i].words[lane_index()];
    UNROLLED(pass, 2 * kSlabs / kGroups) {
      const int first = (2 * slab) + (pass * kGroups);
      const uint4* own = x.of(first + own_group, column % kTokens);
      const int fed_group = first + own_group < 2 * x.slabs ? own_group : -1;
      const uint4 all = *own;
      constexpr uint32_t kUnits = 0x09000900;  // 2^-109, which stands for 1 as 2^-133 does for 2^-24
      const Fragment zeros = {Tile::kOffsets ? kUnits : 0x80088008, Tile::kOffsets ? kUnits : 0x80808080,
                              Tile::kOffsets ? kUnits : 0x80088008, Tile::kOffsets ? kUnits : 0x80808080};
      const float4 start = multiply(zeros, {all.z, all.w}, multiply(zeros, {all.x, all.y}, {}));
      float4 parts[kStrips][kChains] = {};
      UNROLLED(n, kStrips) parts[n][0] = Tile::kOffsets ? float4{} : start;
      UNROLLED(group, kGroups) {
        const uint4 words = kGroups == 1 ? all : load_or_zeros(own, fed_group == group);
        UNROLLED(step, 2) UNROLLED(n, kStrips) {
          const int index = (2 * (pass * kGroups + group)) + step;
          const uint32_t low = (&codes[n][index / 4].x)[index % 4], high = low >> 8;
          float4& part = parts[n][step % kChains];
          part = multiply({low & 0x000f000f, low & 0x00f000f0, high & 0x000f000f, high & 0x00f000f0},
                          step == 0 ? uint2{words.x, words.y} : uint2{words.z, words.w}, part);
        }
      }
      const int group = first + (threadIdx.x % 4 * 2 / kTokens);  // of the first of this lane's two sums
      UNROLLED(n, kStrips) {
        if (kGroups > 2 && group >= 2 * x.slabs) break;  // the stage holds anything there
        const auto add_times = [&](float4 part, int which) {
          const __half2* own = &tiles[n][group / 2].grids[column].of[which][group % Tile::kGroups];
          const float2 left = __half22float2(own[0]),
                       right = __half22float2(own[kTokens == 1 ? Tile::kGroups - 1 : 0]);
          sums[n].x += part.x * left.x, sums[n].y += part.y * right.x;
          sums[n].z += part.z * left.y, sums[n].w += part.w * right.y;
        };
        UNROLLED(chain, kChains) add_times(parts[n][chain], 0);
        if constexpr (Tile::kOffsets) add_times(start, 1);
      }
    }
  }

  // A lane's two features for token 2t + i, in the lanes that have such a token.
  __device__ float2 result(int n, int i) const {
    constexpr float kUnit = 0x1p109F / kLaneFactor;
    float2 pair = {(&sums[n].x)[i], (&sums[n].z)[i]};
    if (kTokens == 1) pair = {sums[n].x + sums[n].y, sums[n].z + sums[n].w};
    constexpr int kTokenBits = kTokens / 4;  // of a lane's place in its quad
    return {lane_sum<kTokenBits, 2>(pair.x) * kUnit, lane_sum<kTokenBits, 2>(pair.y) * kUnit};
  }

 private:
  __device__ static float4 multiply(const Fragment& left, uint2 right, float4 sums) {
    return multiply_add<__nv_bfloat16>(left, right, sums);
  }

  // The compiler would load in every lane and then select, on the unit that also masks the codes.
  __device__ static uint4 load_or_zeros(const uint4* from, bool is_wanted) {
    uint4 words = {};
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.shared.v4.u32 {%0,%1,%2,%3}, [%4]; }"
                 : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)
                 : "r"(shared_address(from)), "r"(static_cast<int>(is_wanted)));
    return words;
  }
};

// Wider weights leave time to decode them. They meet rows of float32 as TF32, which has the digits of f16 and
// needs no row to be scaled.
template <typename Tile, int kStrips, int kPitch>
struct DecodedSums {
  static constexpr int kSlabs = 1;

  float4 sums[kStrips][2] = {};

  template <int kStageSlabs>
  __device__ void add(const Tile (&tiles)[kStrips][kStageSlabs], int slab, StagedInput x) {
    const int lane = lane_index();
    const float* row = reinterpret_cast<const float*>(x.data) + (min(lane / 4, x.tokens - 1) * kPitch) +
                       (slab * Tile::kColumns);
    typename Tile::Loaded loaded[kStrips];
    UNROLLED(n, kStrips) loaded[n] = tiles[n][slab].load(lane);
    UNROLLED(pair, Tile::kColumns / 8) {
      // The unit cuts the last digits off, which on average this makes up for.
      constexpr float kRaise = 1 + 0x1.7p-12F;
      const float2 inputs = *reinterpret_cast<const float2*>(row + Tile::column_of(lane, pair));
      UNROLLED(n, kStrips) {
        const auto upper = bits_as<uint2>(__half22float2(Tile::decode(loaded[n], pair, 0)));
        const auto lower = bits_as<uint2>(__half22float2(Tile::decode(loaded[n], pair, 1)));
        sums[n][pair % 2] = multiply_add<float>({upper.x, lower.x, upper.y, lower.y},
                                                bits_as<uint2>(float2{inputs.x * kRaise, inputs.y * kRaise}),
                                                sums[n][pair % 2]);
      }
    }
  }

  __device__ float2 result(int n, int i) const {
    return {(&sums[n][0].x)[i] + (&sums[n][1].x)[i], (&sums[n][0].z)[i] + (&sums[n][1].z)[i]};
  }
};

}  // namespace ingot::gpu::hopper
