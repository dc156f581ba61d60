#pragma once

#include <map>

#include "ir/ops/sample.h"
#include "runtime/decoder.h"
#include "text/token_set.h"

namespace ingot {

// Draws again from the logits of a decoder's last step, for rows that need more than the draw which that step
// has made. It is a program of its own, so that the step can be queued before the masks and counts are known.
class DeviceSampler {
 public:
  // What it points to is read at once.
  struct Row {
    op::SampleSettings draw;
    const TokenSet* mask = nullptr;
    std::span<const TokenBias> biases;
    std::span<const TokenCount> counts;
    Penalties penalties;
    Token pooled_from = 0;
    op::ScoreSettings score;
  };

  // Filled once the back end has been waited for.
  struct Results {
    std::vector<Token> tokens;
    int64_t columns = 0;  // of the two below, which are as op::Score gives them; 0 if no row is scored
    std::vector<float> scores;
    std::vector<Token> scored;  // only if there are alternatives
  };

  explicit DeviceSampler(Decoder& decoder) : decoder_(decoder) {}

  // A row for each of the step's outputs. The tokens replace the decoder's own samples.
  void queue(std::span<const Row> rows, Results& results);

 private:
  // The ops that a batch needs beside the draw.
  struct Stages {
    bool adjusts = false;
    bool pools = false;
    int64_t columns = 0;
    auto operator<=>(const Stages&) const = default;
  };

  Stages stages_for(std::span<const Row> rows) const;
  Function function_for(Stages stages) const;
  std::vector<op::AdjustSettings> pack_lists(std::span<const Row> rows);

  Decoder& decoder_;
  std::map<Stages, std::unique_ptr<Executable>> programs_;
  std::vector<int32_t> lists_;
};

}  // namespace ingot
