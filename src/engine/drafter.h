// Speculative decoding. A draw is a function of the logits, the seed and the token's number, so the model
// makes its own draw after each guess, and keeps guesses for as long as they equal its draws. The answer is
// then the very one that it would have given alone.
#pragma once

#include "engine/job.h"
#include "engine/options.h"

namespace ingot {

class Drafter {
 public:
  virtual ~Drafter() = default;

  // Sets each job's guesses, to at most `count` tokens. It reads no more than `most_rows` of earlier text.
  virtual void guess(std::span<Job* const> jobs, int count, int64_t most_rows) = 0;
  // The job stops running, for now or for good.
  virtual void release(Job& /*job*/) {}
};

// Null if the options ask for no speculation.
std::unique_ptr<Drafter> make_drafter(const EngineOptions& options, Backend& backend);

}  // namespace ingot
