#pragma once

#include "ir/op.h"

namespace ingot::op {

// One row of `sample`'s second input.
struct SampleSettings {
  float temperature = 0;  // 0 takes the largest logit, and of equal ones the first
  int32_t top_k = 0;      // 0 keeps all
  float top_p = 1;        // of the probability that top_k leaves
  float min_p = 0;
  uint32_t key = 0;   // see base/gumbel.h
  int32_t limit = 0;  // ids from here on are never drawn
};
inline constexpr int64_t kSampleSettingsWords = sizeof(SampleSettings) / kElementBytes;

// What `sample` gives for a row whose logits hold a NaN or positive infinity.
inline constexpr int32_t kBrokenLogits = -1;

// sample(logits [rows, vocabulary], settings [rows, 6]) = ids [rows]: among the ids that the filters keep,
// the one with the largest logit / temperature + gumbel_noise(key, id).
struct Sample {
  static constexpr const char* kName = "sample";

  void fields(auto&& /*field*/) {}
  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    const Dim rows = in.tensor(0).shape[0];
    in.expect(0, {rows, in.width(0)});
    in.expect(1, {rows, kSampleSettingsWords}, DType::kI32);
    return {{DType::kI32, {rows}}};
  }
};

}  // namespace ingot::op
