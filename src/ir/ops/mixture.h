#pragma once

#include "ir/ops/elementwise.h"

namespace ingot::op {

// mixture(x [tokens, width], logits [tokens, experts], up, down, residual?) is a layer of gated experts:
//   y = residual + the sum over a token's experts e of weight[e] * linear(gated(linear(x, up[e])), down[e])
// The matrices hold one expert's rows after another's: up is [experts * 2 * hidden, width], and down is
// [experts * width, hidden]. The last `shared` experts serve every token, weighted by the sigmoid of their
// logits. Of the others a token takes the `chosen` with the largest logits, the first of equal ones, weighted
// by a softmax over those.
struct Mixture {
  static constexpr const char* kName = "mixture";
  enum Input : uint8_t { kX, kLogits, kUp, kDown, kResidual, kInputs };
  static constexpr int kMostExperts = 1280;
  static constexpr int kMostActive = 32;

  int chosen = 1;
  int shared = 0;
  Activation activation = Activation::kSilu;

  int active() const { return chosen + shared; }
  int64_t most_used(int64_t tokens, int64_t experts) const {
    return std::min(tokens * chosen + shared, experts);
  }

  void fields(auto&& field) {
    field("chosen", chosen);
    field("shared", shared);
    field("activation", activation);
  }
  Types infer(const Operands& in) const {
    in.expect_at_most(kInputs);
    const Dim tokens = in.tensor(kX).shape[0];
    const int64_t width = in.width(kX), experts = in.width(kLogits), hidden = in.matrix(kDown).columns;
    in.expect(kX, {tokens, width});
    in.expect(kLogits, {tokens, experts});
    if (in.has(kResidual)) in.expect(kResidual, {tokens, width});
    if (chosen < 1 || shared < 0 || int64_t{chosen} + shared > std::min<int64_t>(experts, kMostActive) ||
        experts > kMostExperts) {
      refuse("expected at most {} of at most {} experts for a token, found {} and {} of {}", kMostActive,
             kMostExperts, chosen, shared, experts);
    }
    const Packing& up = in.matrix(kUp);
    if (up.rows != experts * 2 * hidden || up.columns != width || in.matrix(kDown).rows != experts * width) {
      refuse("the matrices do not hold {} experts of {} by {}", experts, width, hidden);
    }
    // So that each expert starts a panel.
    if (width % kPanelRows != 0 || 2 * hidden % kPanelRows != 0) {
      refuse("expected a width that is a multiple of {} and experts of a multiple of {}, found {} and {}",
             kPanelRows, kPanelRows / 2, width, hidden);
    }
    return {in.tensor(kX)};
  }
};

}  // namespace ingot::op
