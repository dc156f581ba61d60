#pragma once

#include <memory>
#include <vector>

#include "text/token.h"

namespace ingot {

struct Prompt {
  // Audio, whose embeddings take the place of some tokens. Those tokens have negative ids that depend on the
  // sound, so that prompts with equal ids are equal.
  struct Clip {
    int64_t position = 0;
    int64_t tokens = 0;
    std::shared_ptr<const std::vector<float>> samples;
  };

  // Appends 16 kHz samples, which take so many tokens.
  void add_clip(std::shared_ptr<const std::vector<float>> samples, int64_t count);

  std::vector<Token> tokens;
  std::vector<Clip> clips;
};

}  // namespace ingot
