#pragma once

#include "model/model.h"

namespace ingot {

struct Perplexity {
  double value = 0;  // exp of the mean negative log-probability
  int64_t tokens = 0;
  int64_t scored_tokens = 0;  // all but the first of each passage, which nothing predicts
  int64_t passages = 0;
};

// Reads `text` as a plain prompt, in passages of `context` tokens that each start afresh.
Perplexity measure_perplexity(const std::string& name, OpenOptions options, std::string_view text,
                              std::optional<int64_t> context);

}  // namespace ingot
