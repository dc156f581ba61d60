#pragma once

#include "engine/job.h"
#include "engine/options.h"
#include "engine/session.h"

namespace ingot {

// One call of the model, from the moment it is queued until its jobs have their tokens. It can be queued
// before the previous step's tokens are known. Only sample() needs those, for the masks and counts.
class EngineStep {
 public:
  // One job's rows: its next unread tokens, and if those are the last, its guesses.
  struct Share {
    Job* job = nullptr;
    int64_t rows = 0;
  };

  // Queues the step. The sequences have pages for it.
  EngineStep(DecoderSession& session, std::span<const Share> shares);
  // Queues the step after one that leaves_tokens_on_device(), and takes them from there.
  EngineStep(DecoderSession& session, const EngineStep& previous);

  // Queues what its draws need beyond the model's call, which must be the decoder's latest.
  void sample(DeviceSampler& sampler);
  // After sample(): whether each job gets one token from it, which the device draws.
  bool leaves_tokens_on_device() const;
  std::vector<Job*> jobs() const;
  // The rows of jobs that read more than one token; 0 if the step's time went to an audio encoder too.
  int64_t prompt_rows() const { return has_encoded_ ? 0 : prompt_rows_; }

  // Waits for the step and hands out its tokens. Rows of wrong guesses are taken back.
  void finish(SequenceStore& store, EngineStats& stats);

 private:
  struct Part {
    Job* job = nullptr;
    std::vector<Token> tokens;  // empty for one that stays on the device
    int64_t draws = 0;          // for its last rows
    int64_t end = 0;            // the position after them
    int64_t wanted = 0;         // its last rows whose logits the caller wants
    int64_t first_output = 0;   // in the step
    bool draws_on_host = false;
    std::vector<float> logits;  // of its outputs, up to the last that is needed

    int64_t rows() const { return std::max<int64_t>(std::ssize(tokens), 1); }
    int64_t outputs() const { return std::max(draws, wanted); }
  };

  void queue(int64_t steps_ahead);
  void submit_after(const auto& commands);
  std::vector<float> embeddings();
  ImageInputs image_inputs() const;
  void await_masks();
  ReplyToken drawn(int64_t output, const Job& job) const;
  void hand_out(Part& part, SequenceStore& store, EngineStats& stats);

  DecoderSession& session_;
  std::vector<Part> parts_;
  bool needs_sampler_ = false;
  std::vector<Token> samples_;  // the decoder's own, which tell of broken logits in any case
  DeviceSampler::Results results_;
  Ticket ticket_ = 0;
  int64_t prompt_rows_ = 0;
  bool has_encoded_ = false;
};

}  // namespace ingot
