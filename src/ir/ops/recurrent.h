// Scans along each sequence's rows, which carry on from one call to the next through slot state.
#pragma once

#include "ir/ops/elementwise.h"

namespace ingot::op {

// causal_conv(x [tokens, channels], taps [size * channels]) convolves each channel with its own past:
//   y[t] = activation(taps[0] * x[t - size + 1] + ... + taps[size - 1] * x[t])
// Rows before a sequence's first are zeros. The slot holds the last size - 1 rows.
struct CausalConv {
  static constexpr const char* kName = "causal_conv";
  static constexpr int kLargestSize = 16;
  int size = 2;
  Activation activation = Activation::kNone;

  int64_t slot_floats(int64_t channels) const { return (size - 1) * channels; }

  void fields(auto&& field) {
    field("size", size);
    field("activation", activation);
  }
  Types infer(const Operands& in) const {
    in.expect_at_most(2);
    if (size < 2 || size > kLargestSize) refuse("expected 2 to {} taps, found {}", kLargestSize, size);
    in.expect(0, {in.tensor(0).shape[0], in.width(0)});
    in.expect(1, {size * in.width(0)});
    in.expect_slot(slot_floats(in.width(0)));
    return {in.tensor(0)};
  }
};

// gated_delta(qkv, z, ba, rate, bias, gain) is the mixer of Gated DeltaNet (Yang, Kautz and Hatamizadeh,
// 2024). A row of qkv holds key_heads queries, as many keys, then the values; one of ba holds b for each
// head, then a. Head h uses key head h / (heads / key_heads), and a matrix S [key_size, value_size] in the
// slot:
//   q, k = q / |q| / sqrt(key_size), k / |k|
//   S = S * exp(-rate[h] * softplus(a + bias[h]))
//   S = S + outer(k, sigmoid(b) * (v - k S))
//   y = rms_norm(q S) * gain * silu(z)
struct GatedDelta {
  static constexpr const char* kName = "gated_delta";
  enum Input : uint8_t { kQkv, kZ, kBa, kRate, kBias, kGain, kInputs };
  static constexpr float kLengthEpsilon = 1e-6F;  // added to the squares of |q| and |k|
  static constexpr int kLargestSize = 256;
  // A back end may cut S into strips of this many columns.
  static constexpr int kStrip = 16;

  int key_heads = 0;
  int heads = 0;
  int key_size = 0;
  int value_size = 0;
  float epsilon = 1e-6F;

  int64_t key_width() const { return int64_t{key_heads} * key_size; }
  int64_t value_width() const { return int64_t{heads} * value_size; }
  int64_t qkv_width() const { return 2 * key_width() + value_width(); }
  int64_t head_floats() const { return key_size * round_up(value_size, kStrip); }
  int64_t slot_floats() const { return heads * head_floats(); }

  void fields(auto&& field) {
    field("key_heads", key_heads);
    field("heads", heads);
    field("key_size", key_size);
    field("value_size", value_size);
    field("epsilon", epsilon);
  }
  Types infer(const Operands& in) const {
    in.expect_at_most(kInputs);
    if (std::min({key_heads, heads, key_size, value_size}) < 1 || heads % key_heads != 0 || heads > 4096 ||
        std::max(key_size, value_size) > kLargestSize) {
      refuse("expected heads of at most {} features that share the key heads evenly", kLargestSize);
    }
    const Dim tokens = in.tensor(kQkv).shape[0];
    in.expect(kQkv, {tokens, qkv_width()});
    in.expect(kZ, {tokens, value_width()});
    in.expect(kBa, {tokens, int64_t{2} * heads});
    in.expect(kRate, {heads});
    in.expect(kBias, {heads});
    in.expect(kGain, {value_size});
    in.expect_slot(slot_floats());
    return {in.tensor(kZ)};
  }
};

}  // namespace ingot::op
