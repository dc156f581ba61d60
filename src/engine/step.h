#pragma once

#include "engine/job.h"
#include "engine/options.h"
#include "tasks/language_session.h"

namespace ingot {

// One call of the model, from the moment it is queued until its jobs have their tokens.
class EngineStep {
 public:
  // One job's rows: its next unread tokens, and if those are the last, its guesses.
  struct Share {
    Job* job = nullptr;
    int64_t rows = 0;
  };

  // Queues the step. The sequences have pages for it.
  EngineStep(LanguageSession& session, std::span<const Share> shares);
  // Queues the step after one that is_plain(), whose tokens it takes on the device.
  EngineStep(LanguageSession& session, const EngineStep& previous);

  // Whether each job gets one token from it, which the device draws.
  bool is_plain() const;
  std::vector<Job*> jobs() const;
  // The rows of jobs that read more than one token; 0 if the step's time went to an audio encoder too.
  int64_t prompt_rows() const { return has_encoded_ ? 0 : prompt_rows_; }

  // Waits for the step and hands out its tokens. Rows of wrong guesses are taken back.
  void finish(SequenceStore& store, EngineStats& stats);

 private:
  struct Part {
    Job* job = nullptr;
    std::vector<Token> tokens;
    std::vector<op::SampleSettings> outputs;
    std::vector<float> logits;
  };

  void queue();
  std::vector<float> embeddings();

  LanguageSession& session_;
  std::vector<Part> parts_;
  std::vector<Token> samples_;
  Ticket ticket_ = 0;
  int64_t prompt_rows_ = 0;
  bool has_encoded_ = false;
};

}  // namespace ingot
