#include "engine/prompt.h"

#include "artifact/hash.h"
#include "base/gumbel.h"

namespace ingot {

void Prompt::add_clip(std::shared_ptr<const std::vector<float>> samples, int64_t count) {
  const uint64_t hash = hash_of(std::as_bytes(std::span(*samples)));
  clips.push_back({std::ssize(tokens), count, std::move(samples)});
  for (int64_t row = 0; row < count; ++row)
    tokens.push_back(-1 - static_cast<Token>(sampling_key(hash, row) >> 1));
}

}  // namespace ingot
