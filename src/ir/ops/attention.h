// Attention over paged keys and values, and the rotary positions that go with it.
#pragma once

#include "ir/op.h"

namespace ingot::op {

// rotary(positions [tokens], frequencies [n]) = [tokens, 2n]: the cosines of position * frequency, then the
// sines. Scaling schemes are just other frequencies, each from 0 to under 2. With positions [tokens, n], each
// frequency has its own, such as an image's row or column.
struct Rotary {
  static constexpr const char* kName = "rotary";
  float amplitude = 1;  // multiplies both

  void fields(auto&& field) { field("amplitude", amplitude); }
  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    const Dim tokens = in.tensor(0, DType::kI32).shape[0];
    const bool by_pair = in.tensor(0, DType::kI32).shape.size() == 2;
    in.expect(0, by_pair ? std::vector<Dim>{tokens, in.width(1)} : std::vector{tokens}, DType::kI32);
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

// remember(k [tokens, kv_heads * head_size], v [tokens, kv_heads * value_size]) stores each sequence's rows
// in the node's state, from that sequence's position on.
struct Remember {
  static constexpr const char* kName = "remember";

  void fields(auto&& /*field*/) {}
  static Types infer(const Operands& in) {
    const State& state = in.state();
    in.expect(0, {in.tensor(0).shape[0], int64_t{state.kv_heads} * state.head_size});
    in.expect_at_most(2);
    if (state.values_are_keys() && in.has(1)) refuse("its state holds no values");
    if (!state.values_are_keys())
      in.expect(1, {in.tensor(0).shape[0], int64_t{state.kv_heads} * state.value_head_size()});
    return {};
  }
};

// attention(q [tokens, heads * head_size], k?, v?, sinks [heads]?) = [tokens, heads * value_size] remembers k
// and v, then lets each row attend to its own sequence's keys in the state. Without k and v it only reads, as
// cross attention does, or a causal layer that shares an earlier one's keys. A state of keys alone takes no
// v. Query head h uses key head h / (heads / kv_heads). A head's sink is one more score in
// each softmax, which has no value.
//
// One of two other inputs may take the place of the sinks:
// - bias [heads, 2r + 1] adds column r + clamp(j - i, -r, r) to the score of position i for key j.
// - ahead [tokens] lets a causal row see so many later rows of its sequence in this call too, as the rows of
//   one image see each other. The last row that is seen must not fall from one row to the next.
struct Attention {
  static constexpr const char* kName = "attention";
  enum Input : uint8_t { kQ, kK, kV, kSinks, kBias, kAhead, kInputs };

  float scale = 1;
  bool causal = true;  // position i sees j <= i
  int window = 0;      // if positive, and causal: only those with i - j < window
  float soft_cap = 0;  // if positive, a scaled score s becomes soft_cap * tanh(s / soft_cap)

  void fields(auto&& field) {
    field("scale", scale);
    field("causal", causal);
    field("window", window);
    field("soft_cap", soft_cap);
  }
  // How many of the `later` rows of its sequence a row sees.
  static int64_t rows_ahead(float ahead, int64_t later) {
    return ahead >= 1 ? static_cast<int64_t>(std::min<double>(ahead, static_cast<double>(later))) : 0;
  }

  Types infer(const Operands& in) const {
    in.expect_at_most(kInputs);
    const State& state = in.state();
    const Dim tokens = in.tensor(kQ).shape[0];
    const int64_t key_width = int64_t{state.kv_heads} * state.head_size,
                  heads = in.width(kQ) / state.head_size;
    in.expect(kQ, {tokens, in.width(kQ)});
    if (in.width(kQ) % key_width != 0)
      refuse("{} query features do not share {} evenly", in.width(kQ), key_width);
    if (window < 0 || (window > 0 && !causal)) refuse("a window of {} is impossible here", window);
    if (soft_cap < 0) refuse("a soft cap of {} is impossible", soft_cap);
    if (in.has(kK) || in.has(kV)) in.expect(kK, {tokens, key_width});
    if (state.values_are_keys() && in.has(kV)) refuse("its state holds no values");
    if (!state.values_are_keys() && in.has(kK))
      in.expect(kV, {tokens, int64_t{state.kv_heads} * state.value_head_size()});
    if (in.has(kSinks)) in.expect(kSinks, {heads});
    if (in.has(kBias)) in.expect(kBias, {heads, in.width(kBias) | 1});
    if (in.has(kAhead)) in.expect(kAhead, {tokens});
    if (in.has(kSinks) + in.has(kBias) + in.has(kAhead) > 1 || (in.has(kAhead) && !causal))
      refuse("sinks, a bias and looking ahead cannot go together like this");
    return {with_width(in.tensor(kQ), heads * state.value_head_size())};
  }
};

}  // namespace ingot::op
