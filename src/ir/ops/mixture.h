// A layer of experts: which of them a token visits, and what they answer.
#pragma once

#include "ir/ops/elementwise.h"

namespace ingot::op {

inline constexpr int kMostExperts = 1280;
inline constexpr int kMostActiveExperts = 32;  // for one token

enum class Scoring : uint8_t { kSoftmax, kSigmoid };
constexpr auto names_of(Scoring /*tag*/) { return std::array{"softmax", "sigmoid"}; }

// route(logits [tokens, routed + shared], bias [routed]?) = (experts i32 [tokens, chosen + shared], weights)
//
// The routed experts' logits become scores. A token takes the `chosen` with the largest score + bias, the
// first of equal ones, and weighs each by its score. A softmax after the choice is the same as one before it
// with `renormalize`, and a sigmoid does not depend on the order. The last `shared` experts serve every
// token, weighted by the sigmoid of their logits.
struct Route {
  static constexpr const char* kName = "route";
  static constexpr int kMostGroups = 128;

  int chosen = 1;
  int shared = 0;
  Scoring scoring = Scoring::kSoftmax;
  bool renormalize = true;  // the chosen experts' weights, to a sum of 1
  float scale = 1;          // multiplies them after that
  // The routed experts form equal groups, and only those of the best `chosen_groups` may be chosen. A group
  // is as good as the sum of its `group_best` largest score + bias, one or two.
  int groups = 1;
  int chosen_groups = 1;
  int group_best = 1;

  int active() const { return chosen + shared; }
  bool limits_groups() const { return chosen_groups < groups; }

  void fields(auto&& field) {
    field("chosen", chosen);
    field("shared", shared);
    field("scoring", scoring);
    field("renormalize", renormalize);
    field("scale", scale);
    field("groups", groups);
    field("chosen_groups", chosen_groups);
    field("group_best", group_best);
  }
  Types infer(const Operands& in) const {
    in.expect_at_most(2);
    const Dim tokens = in.tensor(0).shape[0];
    const int64_t experts = in.width(0), routed = experts - shared;
    in.expect(0, {tokens, experts});
    if (chosen < 1 || shared < 0 ||
        int64_t{chosen} + shared > std::min<int64_t>(experts, kMostActiveExperts) || experts > kMostExperts) {
      refuse("expected at most {} of at most {} experts for a token, found {} and {} of {}",
             kMostActiveExperts, kMostExperts, chosen, shared, experts);
    }
    if (in.has(1)) in.expect(1, {routed});
    if (chosen_groups < 1 || chosen_groups > groups || groups > kMostGroups || routed % groups != 0 ||
        chosen > routed / groups * chosen_groups || group_best < 1 ||
        group_best > std::min<int64_t>(2, routed / groups)) {
      refuse("cannot choose {} of {} experts within {} of {} groups", chosen, routed, chosen_groups, groups);
    }
    return {{DType::kI32, {tokens, active()}}, {DType::kF32, {tokens, active()}}};
  }
};

// mixture(x [tokens, width], experts i32 [tokens, active], weights [tokens, active], up, down, residual?,
//         up_bias [rows of up]?, down_bias [rows of down]?):
//   y = residual + the sum over a token's experts e of its weight * linear(gated(linear(x, up[e])), down[e])
// The matrices hold one expert's rows after another's: up is [count * 2 * hidden, width], and down is
// [count * width, hidden]. An expert that they do not hold adds nothing.
struct Mixture {
  static constexpr const char* kName = "mixture";
  enum Input : uint8_t { kX, kExperts, kWeights, kUp, kDown, kResidual, kUpBias, kDownBias, kInputs };

  Activation activation = Activation::kSilu;

  static int64_t count_experts(const Packing& up, const Packing& down) { return down.rows / up.columns; }
  // The bytes of weights that this many visits read at most.
  static int64_t most_bytes(const Packing& up, const Packing& down, int64_t visits) {
    const int64_t experts = count_experts(up, down);
    return (up.bytes() + down.bytes()) / experts * std::min(visits, experts);
  }

  void fields(auto&& field) { field("activation", activation); }
  static Types infer(const Operands& in) {
    in.expect_at_most(kInputs);
    const Dim tokens = in.tensor(kX).shape[0];
    const Packing &up = in.matrix(kUp), &down = in.matrix(kDown);
    const int64_t width = up.columns, hidden = down.columns, active = in.width(kWeights);
    const int64_t experts = count_experts(up, down);
    in.expect(kX, {tokens, width});
    in.expect(kExperts, {tokens, active}, DType::kI32);
    in.expect(kWeights, {tokens, active});
    if (in.has(kResidual)) in.expect(kResidual, {tokens, width});
    if (in.has(kUpBias)) in.expect(kUpBias, {up.rows});
    if (in.has(kDownBias)) in.expect(kDownBias, {down.rows});
    if (active > kMostActiveExperts || experts > kMostExperts) {
      refuse("expected at most {} of at most {} experts for a token, found {} of {}", kMostActiveExperts,
             kMostExperts, active, experts);
    }
    if (up.rows != experts * 2 * hidden || down.rows != experts * width)
      refuse("the matrices do not hold {} experts of {} by {}", experts, width, hidden);
    // So that each expert starts a panel.
    if (width % kPanelRows != 0 || 2 * hidden % kPanelRows != 0) {
      refuse("expected a width that is a multiple of {} and experts of a multiple of {}, found {} and {}",
             kPanelRows, kPanelRows / 2, width, hidden);
    }
    return {in.tensor(kX)};
  }
};

}  // namespace ingot::op
