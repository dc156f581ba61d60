// What a warp of matmul.cuh does with the sums of one strip. Sum 4j + 2r + c is of the lane's feature r, and
// of token 8j + 2t + c.
#pragma once

#include "backends/cuda/hopper/kernels/epilogue.cuh"

namespace ingot::gpu::hopper {

template <int kTokens>
class MatmulEnding {
 public:
  __device__ MatmulEnding(const Product& product, float (&sums)[kTokens / 2], int expert, int strip,
                          int token)
      : p_(product),
        sums_(sums),
        feature_((strip * kStripRows) + feature_of_lane()),
        first_token_(token),
        own_token_(token + (threadIdx.x % 4 * 2)),
        factors_(factors_at(p_.weights, expert, feature_)),
        bias_(p_.bias != nullptr
                  ? load_pair(p_.bias + (expert * p_.weights.features), feature_, p_.weights.features)
                  : float2{}) {}

  __device__ void finish() {
    if (p_.y.order == Order::kSlabs) return p_.gated ? pass_on<true>() : pass_on<false>();
    for_each_octet([&](int /*j*/, float* /*four*/, float2 /*inputs*/) {});
    if (p_.curve.a != 0) {
      UNROLLED(i, kTokens / 4)
      sums_[(i / 2 * 4) + (i % 2)] = activate(p_.curve, sums_[(i / 2 * 4) + (i % 2)]);
    }
    if (p_.curve.a != 0 && !p_.gated) {
      UNROLLED(i, kTokens / 4)
      sums_[(i / 2 * 4) + 2 + (i % 2)] = activate(p_.curve, sums_[(i / 2 * 4) + 2 + (i % 2)]);
    }
    if (feature_ >= p_.weights.features) return;
    if (p_.gated) return store_gated();
    p_.weights.features % 2 == 0 ? store<true>() : store<false>();
  }

 private:
  static constexpr int kOctets = kTokens / 8;

  // Scales the four sums of each 8 tokens, and adds the bias. `visit` is told their inputs' factors.
  __device__ void for_each_octet(auto visit) {
    // The compiler cannot know that it may load ahead of the stores.
    constexpr int kAtOnce = std::min(kOctets, 8);
    UNROLLED(batch, kOctets / kAtOnce) {
      float2 inputs[kAtOnce];
      UNROLLED(i, kAtOnce) {
        const int token = own_token_ + (8 * (batch * kAtOnce + i));
        const bool exists = p_.x.factors != nullptr && token < p_.x.rows;
        inputs[i] = exists ? __ldcg(reinterpret_cast<const float2*>(p_.x.factors + token)) : float2{1, 1};
      }
      UNROLLED(i, kAtOnce) {
        float* four = &sums_[4 * (batch * kAtOnce + i)];
        UNROLLED(n, 4) {
          four[n] = fmaf(four[n] * (n < 2 ? factors_.x : factors_.y), (&inputs[i].x)[n % 2],
                         n < 2 ? bias_.x : bias_.y);
        }
        visit((batch * kAtOnce) + i, four, inputs[i]);
      }
    }
  }

  // Leaves f16 for the next product. No block sees a whole row, so its factor comes from a bound: no sum
  // exceeds the length of the input times that of the longest row, and no curve makes a number larger.
  template <bool kGated>
  __device__ void pass_on() {
    const int lane = lane_index();
    const float reach = kLongestInput * __ldg(p_.weights.longest_row);
    const float bias = p_.bias != nullptr ? __ldcg(p_.largest_bias) : 0;
    uint16_t* corner = in_slabs(p_.y, first_token_ + (lane / 4), (feature_ / 16 * 8) + (lane % 4 * 2));
    for_each_octet([&](int j, float* four, float2 inputs) {
      if (first_token_ + (8 * j) >= p_.tokens) return;
      float factors[2];
      UNROLLED(c, 2) {
        const float bound = fmaf((&inputs.x)[c], reach, bias);
        factors[c] = fmaxf((kGated ? bound : 1) * bound / kLongestInput, 0x1p-100F);
        const float lift = __fdividef(1, factors[c]);
        four[c] = activate(p_.curve, four[c]) * lift;
        four[2 + c] = kGated ? four[c] * four[2 + c] : activate(p_.curve, four[2 + c]) * lift;
      }
      const int token = own_token_ + (8 * j);
      if (feature_ == 0) *reinterpret_cast<float2*>(p_.y.factors + token) = {factors[0], factors[1]};
      if constexpr (kGated) {
        // A warp has 8 results for each of 8 tokens, which turn so that each lane has two of one token.
        *reinterpret_cast<uint32_t*>(corner + (8 * j * kSlab)) = transposed(pack_f16(four[2], four[3]));
      } else {
        UNROLLED(c, 2) * reinterpret_cast<uint32_t*>(in_slabs(p_.y, token + c, feature_)) =
            pack_f16(four[c], four[2 + c]);
      }
    });
  }

  __device__ static int token_of(int index) { return (index / 2 * 8) + (index % 2); }

  __device__ void store_gated() const {
    float* corner = row_of(p_.y, own_token_) + (feature_ / 2);
    UNROLLED(i, 2 * kOctets) {
      const float* pair = &sums_[(i / 2 * 4) + (i % 2)];
      if (own_token_ + token_of(i) < p_.tokens) corner[token_of(i) * p_.y.columns] = pair[0] * pair[2];
    }
  }

  template <bool kEven>
  __device__ void store() const {
    constexpr int kAtOnce = kEven ? std::min(2 * kOctets, kTokens > 128 ? 16 : 8) : 1;
    const int features = p_.weights.features;
    const int64_t corner = (int64_t{own_token_} * features) + feature_;
    float* y = static_cast<float*>(p_.y.data) + corner;
    const float* residual = p_.residual + corner;
    const bool has_second = kEven || feature_ + 1 < features;
    UNROLLED(batch, 2 * kOctets / kAtOnce) {
      float2 residuals[kAtOnce] = {};
      UNROLLED(i, kAtOnce) {
        const int token = token_of((batch * kAtOnce) + i);
        if (p_.residual == nullptr || own_token_ + token >= p_.tokens) continue;
        const float* from = residual + (token * features);
        residuals[i] = kEven ? __ldcg(reinterpret_cast<const float2*>(from))
                             : float2{__ldcg(from), has_second ? __ldcg(from + 1) : 0};
      }
      UNROLLED(i, kAtOnce) {
        const int token = token_of((batch * kAtOnce) + i);
        if (own_token_ + token >= p_.tokens) continue;
        const float* pair = &sums_[(token / 8 * 4) + (token % 2)];
        const float2 sum = {pair[0] + residuals[i].x, pair[2] + residuals[i].y};
        float* to = y + (token * features);
        if constexpr (kEven) {
          *reinterpret_cast<float2*>(to) = sum;
        } else {
          to[0] = sum.x;
          if (has_second) to[1] = sum.y;
        }
      }
    }
  }

  const Product& p_;
  float (&sums_)[kTokens / 2];
  const int feature_, first_token_, own_token_;
  const float2 factors_, bias_;
};

}  // namespace ingot::gpu::hopper
