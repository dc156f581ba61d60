#pragma once

#include "ir/ops/sample.h"
#include "ir/state_groups.h"
#include "runtime/executable.h"
#include "runtime/sequence_pool.h"

namespace ingot {

// What one sequence brings to a step.
struct Feed {
  Sequence* sequence = nullptr;
  // If empty, the token that the last step sampled for it, which then never leaves the device. That holds for
  // all feeds of a step or for none. They must be the last step's, in order; if several, with one output
  // each.
  std::span<const int32_t> tokens;
  // One for each of the last rows that needs logits and a sample.
  std::span<const op::SampleSettings> outputs;
  // Added to the positions that the function is told, as after an image that took fewer than its rows.
  int64_t position_shift = 0;
};

// The width of the logits. Refuses a module without the function that Decoder calls.
int64_t vocabulary_of(const Module& module);

// For a sample that is op::kBrokenLogits.
[[noreturn]] void fail_on_broken_logits(const Backend& backend);

// Steps sequences through a module's function
//
//   forward(tokens: i32[tokens], positions: i32[tokens], output_rows: i32[outputs], ...)
//       -> (logits: f32[outputs, vocabulary])
//
// and samples on the device. Everything is queued: results arrive once the back end has been waited for.
class Decoder {
 public:
  static constexpr const char* kFunction = kDecoderFunction;

  explicit Decoder(Instance& instance);

  Instance& instance() const { return instance_; }
  int64_t vocabulary() const { return vocabulary_; }

  SequencePool& sequences() { return sequences_; }
  Sequence new_sequence() const { return sequences_.new_sequence(); }
  void truncate(Sequence& sequence, int64_t length) { sequences_.truncate(sequence, length); }

  // `more` are the function's further arguments, if it has any. The pool must have pages for the new rows.
  // `variant` names a function that takes the place of `forward`, with the same state and results.
  void step(std::span<const Feed> feeds, std::span<const Argument> more = {}, const char* variant = nullptr);
  std::vector<StepProfile> profile_step(std::span<const Feed> feeds);
  // As in Executable, for a step with a single row of so many sequences, and then a prompt's rows. Each
  // sequence has an output, and ends within `length`.
  void foresee(int64_t singles, int64_t prompt_rows, int64_t length);

  // The last step's results, a row for each of its outputs.
  Region logits() const { return logits_; }
  // For the next step to take as its tokens, in place of the last step's own.
  void replace_samples(Region tokens) { samples_ = tokens.part(0, samples_.size); }
  void read_samples(std::span<int32_t> into) const;
  void read_logits(std::span<float> into, int64_t first_row = 0) const;

 private:
  const Call& prepare_call(std::span<const Feed> feeds, std::span<const Argument> more);
  void advance(std::span<const Feed> feeds);

  Instance& instance_;
  Executable forward_;
  std::map<std::string, Executable> variants_;
  int64_t vocabulary_;
  SequencePool sequences_;

  Call call_;
  std::vector<int32_t> tokens_;
  std::vector<int32_t> positions_;
  std::vector<int32_t> output_rows_;
  std::vector<op::SampleSettings> settings_;
  Region logits_;
  Region samples_;
};

}  // namespace ingot
