#pragma once

#include <functional>

#include "tasks/decoder.h"
#include "text/sampler.h"

namespace ingot {

struct GenerateOptions {
  SamplingOptions sampling;
  int64_t max_new_tokens = 0;
  std::vector<Token> stop_tokens;
  int64_t token_limit = 0;  // ids from here on have no text and are never drawn; 0 for the whole vocabulary
  int64_t prefill_chunk = 512;
  // For a model that adds embeddings to its tokens' own: a row for each token of the prompt.
  std::span<const float> prompt_embeddings;
  // If set, it receives the logits of every prompt token, some rows at a time.
  std::function<void(std::span<const float>)> on_prompt_logits;
};

// For the draw of an answer's token number `index`, among the ids below `limit`.
op::SampleSettings sample_settings(const SamplingOptions& sampling, int64_t index, int64_t limit);

enum class Finish : uint8_t { kStopToken, kLength, kCaller };

struct Generation {
  std::vector<Token> tokens;  // without the stop token
  Finish finish = Finish::kLength;
  double prefill_seconds = 0;  // up to the first token
  double decode_seconds = 0;
  int64_t decode_steps = 0;
};

// Appends a prompt that is not empty to `sequence`, and continues it until a stop token, the limit, or
// `on_token` returns false. The sequence then holds every token but the last one drawn, and one that cannot
// rewind may hold that too. The caller has checked that the ids lie in the vocabulary and that everything
// fits the context.
Generation generate(Decoder& decoder, Sequence& sequence, std::span<const Token> prompt,
                    const GenerateOptions& options, const std::function<bool(Token)>& on_token = {});

}  // namespace ingot
