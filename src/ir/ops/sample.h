#pragma once

#include "base/logits.h"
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

// A run of words in `adjust`'s third input. What lies outside that input is left out.
struct WordRange {
  int32_t start = 0;
  int32_t size = 0;

  std::span<const int32_t> of(std::span<const int32_t> words) const {
    const std::span<const int32_t> rest = words.subspan(std::clamp<int64_t>(start, 0, std::ssize(words)));
    return rest.first(std::clamp<int64_t>(size, 0, std::ssize(rest)));
  }
};

// One row of `adjust`'s second input. No list names an id twice.
struct AdjustSettings {
  Penalties penalties;
  WordRange mask;    // a bit for each id that is allowed; if empty, all are
  WordRange biases;  // TokenBias
  WordRange counts;  // TokenCount
};
inline constexpr int64_t kAdjustSettingsWords = sizeof(AdjustSettings) / kElementBytes;

// adjust(logits [rows, vocabulary], settings [rows, 9], lists [words]) masks, biases and penalizes each row,
// in that order, as base/logits.h defines. Rows may share a list.
struct Adjust {
  static constexpr const char* kName = "adjust";
  void fields(auto&& /*field*/) {}

  static Types infer(const Operands& in) {
    in.expect_at_most(3);
    const Dim rows = in.tensor(0).shape[0];
    in.expect(0, {rows, in.width(0)});
    in.expect(1, {rows, kAdjustSettingsWords}, DType::kI32);
    in.expect(2, {in.tensor(2, DType::kI32).shape[0]}, DType::kI32);
    return {in.tensor(0)};
  }
};

// pool_tail(logits [rows, vocabulary], starts [rows]) lets the ids from a row's start on compete as one, as
// base/logits.h defines. Whisper's timestamps do.
struct PoolTail {
  static constexpr const char* kName = "pool_tail";
  void fields(auto&& /*field*/) {}

  static Types infer(const Operands& in) {
    in.expect_at_most(2);
    const Dim rows = in.tensor(0).shape[0];
    in.expect(0, {rows, in.width(0)});
    in.expect(1, {rows}, DType::kI32);
    return {in.tensor(0)};
  }
};

// One row of `score`'s last input.
struct ScoreSettings {
  int32_t limit = 0;     // ids from here on do not count; with 0, the row is not scored
  int32_t count = 0;     // of the likeliest ids
  int32_t adjusted = 0;  // if not 0, it goes by the second input
};
inline constexpr int64_t kScoreSettingsWords = sizeof(ScoreSettings) / kElementBytes;

// score(logits, adjusted [rows, vocabulary], tokens [rows], settings [rows, 3]) = log-probabilities and ids,
// both [rows, 1 + count]: first the token's, and then the likeliest, as score_token() gives them.
struct Score {
  static constexpr const char* kName = "score";
  int count = 0;
  void fields(auto&& field) { field("count", count); }

  Types infer(const Operands& in) const {
    in.expect_at_most(4);
    const Dim rows = in.tensor(0).shape[0];
    for (const size_t input : {0, 1}) in.expect(input, {rows, in.width(0)});
    in.expect(2, {rows}, DType::kI32);
    in.expect(3, {rows, kScoreSettingsWords}, DType::kI32);
    if (count < 0 || count > in.width(0)) refuse("cannot list {} of {} ids", count, in.width(0));
    return {{DType::kF32, {rows, 1 + count}}, {DType::kI32, {rows, 1 + count}}};
  }
};

}  // namespace ingot::op
