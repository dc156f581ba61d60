// What a warp of matmul.cuh does with the sums of one strip. Sum 4j + 2r + c is of the lane's feature r, and
// of token 8j + 2t + c.
#pragma once

#include "backends/cuda/hopper/kernels/epilogue.cuh"

namespace ingot::gpu::hopper {

// It is made before the sums are, since under the copies' traffic each load takes over a microsecond.
template <int kTokens, int kResidualsAtOnce>
class MatmulEnding {
 public:
  __device__ MatmulEnding(const Product& product, float (&sums)[kTokens / 2], int expert, int strip,
                          int token)
      : p_(product), sums_(sums), feature_((strip * kStripRows) + feature_of_lane()), first_token_(token) {
    if (strip >= p_.weights.strips) return;
    const int features = p_.weights.features;
    factors_ = factors_at(p_.weights, expert, feature_);
    if (p_.bias != nullptr) bias_ = load_pair(p_.bias + (expert * features), feature_, features);
    UNROLLED(i, kHeld) {
      const int own = token + (2 * (i * kWarp + lane_index()));
      const bool exists = p_.x.factors != nullptr && own < p_.x.rows;
      inputs_[i] = exists ? __ldcg(reinterpret_cast<const float2*>(p_.x.factors + own)) : float2{1, 1};
    }
    if (p_.y.order == Order::kSlabs) {
      longest_row_ = __ldg(p_.weights.longest_row);
      if (p_.bias != nullptr) largest_bias_ = __ldcg(p_.largest_bias);
    }
  }

  __device__ void prefetch_residual() const {
    if (p_.residual == nullptr || feature_ >= p_.weights.features) return;
    // Lanes 0 to 15 start one sector of the strip, and the others the second.
    const float* corner = p_.residual + (feature_ / 8 * 8);
    for (int token = lane_index() % 16; token < min(kTokens, p_.tokens - first_token_); token += 16)
      prefetch(corner + (int64_t{first_token_ + token} * p_.weights.features));
  }

  __device__ void finish() {
    if (p_.y.order == Order::kSlabs) return p_.gated ? pass_on<true>() : pass_on<false>();
    for_each_octet([&](int /*j*/, float* /*four*/, float2 /*inputs*/) {});
    UNROLLED(r, 2) {
      if (p_.curve.a == 0 || (r == 1 && p_.gated)) break;
      UNROLLED(j, kOctets)
      UNROLLED(c, 2) sums_[(4 * j) + (2 * r) + c] = activate(p_.curve, sums_[(4 * j) + (2 * r) + c]);
    }
    if (feature_ >= p_.weights.features) return;
    if (p_.gated) return store_gated();
    p_.weights.features % 2 == 0 ? store<true>() : store<false>();
  }

 private:
  static constexpr int kOctets = kTokens / 8, kHeld = (kOctets + 7) / 8;

  __device__ int own_token() const { return first_token_ + (threadIdx.x % 4 * 2); }

  // Scales the four sums of each 8 tokens, and adds the bias. `visit` is told their inputs' factors.
  __device__ void for_each_octet(auto visit) {
    UNROLLED(j, kOctets) {
      const int holder = (j % 8 * 4) + (threadIdx.x % 4);
      const float2 inputs = {__shfl_sync(~0U, inputs_[j / 8].x, holder),
                             __shfl_sync(~0U, inputs_[j / 8].y, holder)};
      float* four = &sums_[4 * j];
      UNROLLED(n, 4) {
        four[n] =
            fmaf(four[n] * (n < 2 ? factors_.x : factors_.y), (&inputs.x)[n % 2], n < 2 ? bias_.x : bias_.y);
      }
      visit(j, four, inputs);
    }
  }

  // Leaves f16 for the next product. No block sees a whole row, so its factor comes from a bound: no sum
  // exceeds the length of the input times that of the longest row, and no curve makes a number larger.
  template <bool kGated>
  __device__ void pass_on() {
    const int lane = lane_index();
    const float reach = kLongestInput * longest_row_;
    uint16_t* corner = in_slabs(p_.y, first_token_ + (lane / 4), (feature_ / 16 * 8) + (lane % 4 * 2));
    for_each_octet([&](int j, float* four, float2 inputs) {
      const bool exists = first_token_ + (8 * j) < p_.tokens;  // a branch would keep octets from overlapping
      float factors[2];
      UNROLLED(c, 2) {
        const float bound = fmaf((&inputs.x)[c], reach, largest_bias_);
        factors[c] = fmaxf((kGated ? bound : 1) * bound / kLongestInput, 0x1p-100F);
        const float lift = __fdividef(1, factors[c]);
        four[c] = activate(p_.curve, four[c]) * lift;
        four[2 + c] = kGated ? four[c] * four[2 + c] : activate(p_.curve, four[2 + c]) * lift;
      }
      const int token = own_token() + (8 * j);
      if (exists && feature_ == 0)
        *reinterpret_cast<float2*>(p_.y.factors + token) = {factors[0], factors[1]};
      if constexpr (kGated) {
        // A warp has 8 results for each of 8 tokens, which turn so that each lane has two of one token.
        const uint32_t pair = transposed(pack_f16(four[2], four[3]));
        if (exists) *reinterpret_cast<uint32_t*>(corner + (8 * j * kSlab)) = pair;
      } else if (exists) {
        UNROLLED(c, 2) * reinterpret_cast<uint32_t*>(in_slabs(p_.y, token + c, feature_)) =
            pack_f16(four[c], four[2 + c]);
      }
    });
  }

  __device__ static int token_of(int index) { return (index / 2 * 8) + (index % 2); }

  __device__ void store_gated() const {
    float* corner = row_of(p_.y, own_token()) + (feature_ / 2);
    UNROLLED(i, 2 * kOctets) {
      const float* pair = &sums_[(i / 2 * 4) + (i % 2)];
      if (own_token() + token_of(i) < p_.tokens) corner[token_of(i) * p_.y.columns] = pair[0] * pair[2];
    }
  }

  template <bool kEven>
  __device__ void store() const {
    constexpr int kAtOnce = kEven ? std::min(2 * kOctets, kResidualsAtOnce) : 1;
    const int features = p_.weights.features;
    const int64_t corner = (int64_t{own_token()} * features) + feature_;
    float* y = static_cast<float*>(p_.y.data) + corner;
    const float* residual = p_.residual + corner;
    const bool has_second = kEven || feature_ + 1 < features;
    UNROLLED(batch, 2 * kOctets / kAtOnce) {
      float2 residuals[kAtOnce] = {};
      UNROLLED(i, kAtOnce) {
        const int token = token_of((batch * kAtOnce) + i);
        if (p_.residual == nullptr || own_token() + token >= p_.tokens) continue;
        const float* from = residual + (token * features);
        residuals[i] = kEven ? __ldcg(reinterpret_cast<const float2*>(from))
                             : float2{__ldcg(from), has_second ? __ldcg(from + 1) : 0};
      }
      UNROLLED(i, kAtOnce) {
        const int token = token_of((batch * kAtOnce) + i);
        if (own_token() + token >= p_.tokens) continue;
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
  const int feature_, first_token_;
  float2 factors_ = {}, bias_ = {};
  float2 inputs_[kHeld] = {};  // the tokens' factors, spread over the warp
  float longest_row_ = 0, largest_bias_ = 0;
};

}  // namespace ingot::gpu::hopper
