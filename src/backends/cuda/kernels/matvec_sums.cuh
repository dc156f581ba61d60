// The arithmetic of matvec.cuh: one warp's sums over some tiles of some strips. It is bound by the number of
// instructions, which must stay well under what the memory's pace allows.
#pragma once

#include "backends/cuda/kernels/ampere.cuh"
#include "backends/cuda/kernels/weights.cuh"

namespace ingot::cuda {

// A stage's Activations, by lanes.
struct StagedInput {
  const uint4* data;
  int tokens;
  int slabs;

  // A lane's right operands for the two steps of a group of 32 columns.
  __device__ const uint4* of(int group, int token) const {
    return data + ((((group * tokens) + min(token, tokens - 1)) * 4) + (threadIdx.x % 4));
  }
};

template <typename Tile, int kTokens, int kStrips>
struct StripSums;

// A product has 8 columns. With fewer tokens, each of 8 / kTokens groups of weights gets columns of its own,
// by meeting zeros in the others, so that all of them are scaled at once.
//
// Codes are only masked. As bf16 they are then subnormal, in units of 2^-133 or, in a lane's second row, of
// 16 times that. The sums start at what the codes' zero is worth, so no weight is ever rounded.
template <int kTokens, int kStrips>
struct StripSums<Int4Tile, kTokens, kStrips> {
  static constexpr int kGroups = 8 / kTokens;
  static constexpr int kSlabs = std::max(kGroups / 2, 1);  // that add() takes

  float4 sums[kStrips] = {};

  template <int kStageSlabs>
  __device__ void add(const Int4Tile (&tiles)[kStrips][kStageSlabs], int slab, StagedInput x) {
    constexpr int kChains = kStrips == 1 && kGroups > 2 ? 2 : 1;  // a product waits for the one before it
    const int column = lane_index() / 4, own_group = column / kTokens;
    uint4 codes[kStrips][kSlabs];
    UNROLLED(n, kStrips) UNROLLED(i, kSlabs) codes[n][i] = tiles[n][slab + i].codes[lane_index()];
    UNROLLED(pass, 2 * kSlabs / kGroups) {
      const int first = (2 * slab) + (pass * kGroups);
      const uint4* own = x.of(first + own_group, column % kTokens);
      const int fed_group = first + own_group < 2 * x.slabs ? own_group : -1;
      const uint4 all = *own;
      const Fragment zeros = {0x80088008, 0x80808080, 0x80088008, 0x80808080};
      const float4 start = multiply(zeros, {all.z, all.w}, multiply(zeros, {all.x, all.y}, {}));
      float4 parts[kStrips][kChains] = {};
      UNROLLED(n, kStrips) parts[n][0] = start;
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
        const __half2* scales = &tiles[n][group / 2].scales[column][group % 2];
        const float2 left = __half22float2(scales[0]), right = __half22float2(scales[kTokens == 1 ? 1 : 0]);
        UNROLLED(chain, kChains) {
          if (kGroups > 2 && group >= 2 * x.slabs) break;  // the stage holds anything there
          const float4 part = parts[n][chain];
          sums[n].x += part.x * left.x, sums[n].y += part.y * right.x;
          sums[n].z += part.z * left.y, sums[n].w += part.w * right.y;
        }
      }
    }
  }

  // A lane's two features for token 2t + i, in the lanes that have such a token.
  __device__ float2 result(int n, int i) const {
    constexpr float kUnit = 0x1p100F / kLaneFactor * 0x1p33F;
    float2 pair = {(&sums[n].x)[i], (&sums[n].z)[i]};
    if (kTokens == 1) pair = {sums[n].x + sums[n].y, sums[n].z + sums[n].w};
    constexpr int kTokenBits = kTokens / 4;  // of a lane's place in its quad
    return {lane_sum<kTokenBits, 2>(pair.x) * kUnit, lane_sum<kTokenBits, 2>(pair.y) * (kUnit / 16)};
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

template <int kTokens, int kStrips>
struct StripSums<Bf16Tile, kTokens, kStrips> {
  static constexpr int kSlabs = 1;

  float4 sums[kStrips] = {};

  template <int kStageSlabs>
  __device__ void add(const Bf16Tile (&tiles)[kStrips][kStageSlabs], int slab, StagedInput x) {
    UNROLLED(step, kSlabSteps) {
      const uint2 right =
          reinterpret_cast<const uint2*>(x.of((2 * slab) + (step / 2), lane_index() / 4))[step % 2];
      UNROLLED(n, kStrips) {
        Fragment fragment;
        Bf16Tile::decode(tiles[n][slab].load(), step, fragment);
        sums[n] = multiply_add<__nv_bfloat16>(fragment, right, sums[n]);
      }
    }
  }

  __device__ float2 result(int n, int i) const {
    return {(&sums[n].x)[i] / kLaneFactor, (&sums[n].z)[i] / kLaneFactor};
  }
};

}  // namespace ingot::cuda
