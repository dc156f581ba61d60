// What follows a product's sums.
#pragma once

#include "backends/cuda/hopper/kernels/tiles.cuh"

namespace ingot::gpu::hopper {

__device__ inline float activate(const Curve& curve, float x) {
  const float square = fminf(x * x, 50);  // where the sigmoid has long been flat
  return __fdividef(curve.is_sigmoid_alone ? 1 : x,
                    1 + __expf(-x * (curve.a + (square * (curve.b + (square * curve.c))))));
}

// Ends two neighbouring features of one token, in the kernels for few tokens. It is made before the sums are
// there, to load what it needs meanwhile. The eight lanes of a strip call finish() together.
class PairEnding {
 public:
  __device__ PairEnding(const Product& product, int expert, int token, int feature, bool is_wanted)
      : p_(product),
        token_(token),
        feature_(feature),
        is_wanted_(is_wanted && feature < p_.weights.features) {
    if (!is_wanted_) return;
    const int features = p_.weights.features;
    if (p_.bias != nullptr) bias_ = load_pair(p_.bias + (expert * features), feature, features);
    if (p_.residual != nullptr) residual_ = load_pair(p_.residual + (token * features), feature, features);
    if (p_.next_gain != nullptr) gain_ = load_pair(p_.next_gain, feature, features);
  }

  __device__ void finish(float2 y) const {
    y = {y.x + bias_.x, y.y + bias_.y};
    if (p_.curve.a != 0) y = {activate(p_.curve, y.x), p_.gated ? y.y : activate(p_.curve, y.y)};
    y = {y.x + residual_.x, y.y + residual_.y};
    const float square = lane_sum<0, 3>((y.x * y.x) + (y.y * y.y));
    if (!is_wanted_) return;
    if (p_.gated && p_.y.order == Order::kLanes) {
      *in_lanes(p_.y, token_, feature_ / 2) = y.x * y.y * kLaneFactor;
    } else if (p_.gated) {
      row_of(p_.y, token_)[feature_ / 2] = y.x * y.y;
    } else {
      store_pair(p_.y, token_, feature_, y);
    }
    if (p_.next_gain == nullptr) return;
    store_pair(p_.next, token_, feature_, {y.x * gain_.x, y.y * gain_.y});
    if (feature_ % kStripRows == 0)
      p_.next.squares[(token_ * p_.weights.strips) + (feature_ / kStripRows)] = square;
  }

 private:
  const Product& p_;
  int token_, feature_;
  bool is_wanted_;
  float2 bias_ = {}, residual_ = {}, gain_ = {};
};

}  // namespace ingot::gpu::hopper
