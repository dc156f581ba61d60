// Attention over paged keys and values, and the rotary positions that go with it.
#pragma once

#include "ir/op.h"

namespace ingot::op {

// rotary(positions [tokens], frequencies [n]) = [tokens, 2n]: the cosines of position * frequency, then the
// sines. Scaling schemes are just other frequencies, each from 0 to 1.
struct Rotary {
  static constexpr const char* kName = "rotary";
  float amplitude = 1;  // multiplies both

  void fields(auto&& field) { field("amplitude", amplitude); }
  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    const Dim tokens = in.tensor(0, DType::kI32).shape[0];
    in.expect(0, {tokens}, DType::kI32);
    in.expect(1, {in.width(1)});
    return {{DType::kF32, {tokens, 2 * in.width(1)}}};
  }
};

// rope(x [tokens, heads * head_size], rotary [tokens, 2n]) turns the pairs (i, i + n) of each head, and
// leaves its features from 2n on as they are.
struct Rope {
  static constexpr const char* kName = "rope";
  int head_size = 0;

  void fields(auto&& field) { field("head_size", head_size); }
  Types infer(const Operands& in) const {
    in.expect_at_most(2);
    const Dim tokens = in.tensor(0).shape[0];
    in.expect(0, {tokens, in.width(0)});
    in.expect(1, {tokens, in.width(1)});
    if (head_size < in.width(1) || in.width(1) % 2 != 0 || in.width(0) % head_size != 0) {
      refuse("cannot turn {} features in heads of {} out of {}", in.width(1), head_size, in.width(0));
    }
    return {in.tensor(0)};
  }
};

// remember(k, v), both [tokens, kv_heads * head_size], stores each sequence's rows in the node's state, from
// that sequence's position on.
struct Remember {
  static constexpr const char* kName = "remember";

  void fields(auto&& /*field*/) {}
  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    for (const size_t input : {0, 1}) {
      in.expect(input, {in.tensor(0).shape[0], int64_t{in.state().kv_heads} * in.state().head_size});
    }
    return {};
  }
};

// attention(q [tokens, heads * head_size], k?, v?) remembers k and v, then lets each row attend to its own
// sequence's keys in the state. Without k and v it only reads, as cross attention does. Query head h uses
// key head h / (heads / kv_heads).
struct Attention {
  static constexpr const char* kName = "attention";
  float scale = 1;
  bool causal = true;  // position i sees j <= i
  int window = 0;      // if positive, and causal: only those with i - j < window

  void fields(auto&& field) {
    field("scale", scale);
    field("causal", causal);
    field("window", window);
  }
  Types infer(const Operands& in) const {
    in.expect_at_most(3);
    const Dim tokens = in.tensor(0).shape[0];
    const int64_t kv_width = int64_t{in.state().kv_heads} * in.state().head_size;
    in.expect(0, {tokens, in.width(0)});
    if (in.width(0) % kv_width != 0)
      refuse("{} query features do not share {} evenly", in.width(0), kv_width);
    if (window < 0 || (window > 0 && !causal)) refuse("a window of {} is impossible here", window);
    if (causal || in.has(1) || in.has(2)) {
      in.expect(1, {tokens, kv_width});
      in.expect(2, {tokens, kv_width});
    }
    return {in.tensor(0)};
  }
};

}  // namespace ingot::op
