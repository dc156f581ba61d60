// The ops that are made at load. They never appear in a file. The first two run a decoder layer
// in five steps, and dependent steps are what a fast device waits for.
#pragma once

#include "ir/ops.h"
#include "runtime/plan.h"

namespace ingot::op {

// activation(linear(norm(x))) + residual, where every part but the product is optional. If `gated`, the
// activation pairs the product's columns as `gated` does, and the result is half as wide.
struct FusedLinear {
  static constexpr const char* kName = "fused_linear";
  enum Input : uint8_t { kX, kMatrix, kBias, kGain, kShift, kResidual, kInputs };

  Norm norm;  // over whole rows; applies if there is a gain
  Activation activation = Activation::kNone;
  bool gated = false;

  void fields(auto&& field) {
    norm.fields(field);
    field("activation", activation);
    field("gated", gated);
  }
};

// attention(rope(norm(q)), rope(norm(k)), v), where q, k and v are runs of columns in wider tensors, often
// the same one. The norms (RMSNorm of each head) come as a pair or not at all; the rotation is optional too.
// Without k and v it only attends; without q it only remembers, and has no result.
struct FusedAttention {
  static constexpr const char* kName = "fused_attention";
  enum Input : uint8_t { kQ, kK, kV, kSinks, kBias, kAhead, kQGain, kKGain, kRotary, kInputs };

  Attention attention;
  int64_t q_start = 0;
  int64_t k_start = 0;
  int64_t v_start = 0;
  float epsilon = 0;

  void fields(auto&& field) {
    attention.fields(field);
    field("q_start", q_start);
    field("k_start", k_start);
    field("v_start", v_start);
    field("epsilon", epsilon);
  }
};

// after(fused_linear(patches(x))), with the same inputs but for the norm's. The patches, which are many times
// as large as the image, never exist all at once.
struct FusedConvolution {
  static constexpr const char* kName = "fused_convolution";

  Window window;
  FusedLinear linear;
  Activation after = Activation::kNone;

  // Whether each patch is just its own pixel.
  bool is_pointwise() const {
    return window.taps() == 1 && window.stride == Shape{1, 1} && window.before == Shape{0, 0} &&
           window.after == Shape{0, 0};
  }

  void fields(auto&& field) {
    window.fields(field);
    linear.fields(field);
    field("last_activation", after);
  }
};

// activation(pool(x, taps?) + bias?)
struct FusedPool {
  static constexpr const char* kName = "fused_pool";
  enum Input : uint8_t { kX, kTaps, kBias, kInputs };
  Pool pool;
  Activation activation = Activation::kNone;

  void fields(auto&& field) {
    pool.fields(field);
    field("activation", activation);
  }
};

// all_reduce(x) is the sum of x over the ways of a split model.
struct AllReduce {
  static constexpr const char* kName = "all_reduce";
};

}  // namespace ingot::op
