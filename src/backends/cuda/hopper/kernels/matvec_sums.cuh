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
// Codes are only masked. As bf16 they are then subnormal, in units of 2^-133. The sums start at what the
// codes' zero is worth, or offsets meet the sum of the inputs, so no weight is ever rounded.
template <typename Tile, int kTokens, int kStrips>
struct MaskedSums {
  static constexpr int kGroups = 8 / kTokens;
  static constexpr int kGroupSteps = Tile::kGroups > 2 ? 1 : 2, kSlabGroups = Tile::kSteps / kGroupSteps;
  static constexpr int kSlabs = std::max(kGroups / kSlabGroups, 1);  // that add() takes
  // A second row's codes lie four bits up, where bf16 has room for only four.
  static constexpr int kLowering = Tile::kCodeBits > 4 ? 4 : 0;

  float4 sums[kStrips] = {};

  template <int kStageSlabs>
  __device__ void add(const Tile (&tiles)[kStrips][kStageSlabs], int slab, StagedInput x) {
    constexpr int kChains = kStrips == 1 && kGroups > 2 ? 2 : 1;  // a product waits for the one before it
    const int column = lane_index() / 4, own_group = column / kTokens, groups = kSlabGroups * x.slabs;
    typename Tile::Loaded loaded[kStrips][kSlabs];
    UNROLLED(n, kStrips) UNROLLED(i, kSlabs) loaded[n][i] = tiles[n][slab + i].load(lane_index());
    UNROLLED(pass, kSlabGroups * kSlabs / kGroups) {
      const int first = (kSlabGroups * slab) + (pass * kGroups), own_step = (first + own_group) * kGroupSteps;
      const uint2* own =
          reinterpret_cast<const uint2*>(x.of(own_step / 2, column % kTokens)) + (own_step % 2);
      const int fed_group = first + own_group < groups ? own_group : -1;
      const uint4 all = load_or_zeros(own, true);
      float4 start = multiply(zeros(), {all.x, all.y}, {});
      if (kGroupSteps > 1) start = multiply(zeros(), {all.z, all.w}, start);
      float4 parts[kStrips][kChains] = {};
      UNROLLED(n, kStrips) parts[n][0] = Tile::kOffsets ? float4{} : start;
      UNROLLED(group, kGroups) {
        const uint4 words = kGroups == 1 ? all : load_or_zeros(own, fed_group == group);
        UNROLLED(step, kGroupSteps) UNROLLED(n, kStrips) {
          const int index = (kGroupSteps * (pass * kGroups + group)) + step;
          uint4 codes;
          UNROLLED(i, 4) {
            const __half2 two = Tile::codes(loaded[n][index / 4], (index % 4 * 2) + (i / 2), i % 2);
            (&codes.x)[i] = bits_as<uint32_t>(two) >> i % 2 * kLowering;
          }
          float4& part = parts[n][index % kChains];
          part = multiply(codes, step == 0 ? uint2{words.x, words.y} : uint2{words.z, words.w}, part);
        }
      }
      const int group = first + (threadIdx.x % 4 * 2 / kTokens);  // of the first of this lane's two sums
      UNROLLED(n, kStrips) {
        if (kSlabs > 1 && group >= groups) break;  // the stage holds anything there
        const auto add_times = [&](float4 part, int which) {
          const __half2* grid = &tiles[n][group / kSlabGroups].grids[column].of[which][group % Tile::kGroups];
          const float2 left = __half22float2(grid[0]),
                       right = __half22float2(grid[kTokens == 1 && Tile::kGroups > 1]);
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
    return {lane_sum<kTokenBits, 2>(pair.x) * kUnit,
            lane_sum<kTokenBits, 2>(pair.y) * (kUnit * (1 << kLowering))};
  }

 private:
  __device__ static float4 multiply(uint4 left, uint2 right, float4 sums) {
    return multiply_add<__nv_bfloat16>({left.x, left.y, left.z, left.w}, right, sums);
  }

  // Minus the code for zero. With offsets it is 2^-109, which stands for 1 as 2^-133 does for 2^-24.
  __device__ static uint4 zeros() {
    static_assert(!Tile::kOffsets || kLowering == 0);
    const auto pair = [](int up) {
      return 0x10001U * (Tile::kOffsets ? 0x0900 : 0x8000 | 1 << (Tile::kCodeBits - 1 + up));
    };
    return {pair(0), pair(4 - kLowering), pair(0), pair(4 - kLowering)};
  }

  // One group's inputs. The compiler would load in every lane and then select, on the unit that also masks
  // the codes.
  __device__ static uint4 load_or_zeros(const uint2* from, bool is_wanted) {
    uint4 words = {};
#define INGOT_LOAD(load)                                                              \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.shared." load ", [%4]; }" \
               : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)           \
               : "r"(shared_address(from)), "r"(static_cast<int>(is_wanted)))
    if constexpr (kGroupSteps > 1) {
      INGOT_LOAD("v4.u32 {%0,%1,%2,%3}");
    } else {
      INGOT_LOAD("v2.u32 {%0,%1}");
    }
#undef INGOT_LOAD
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
