// Whisper's audio encoder, which other models borrow.
#pragma once

#include "compiler/nn/builder.h"

namespace ingot {

struct WhisperEncoderSizes {
  int64_t layers = 0;
  int64_t width = 0;
  int64_t heads = 0;
  int64_t hidden = 0;
};

// [frames, mels] to [frames / 2, width], for a fixed number of frames. The call's batch has a row for each
// result, and a table of length 0 in `scratch_group`, whose one state all the layers share.
nn::Array whisper_encoder(const nn::Scope& scope, nn::Array features, const WhisperEncoderSizes& sizes,
                          int scratch_group);

// The parts of a block that Whisper's decoder has too. Each gives what is added to the residual stream.
nn::Array whisper_self_attention(const nn::Scope& layer, nn::Array x, const State& state, bool causal);
nn::Array whisper_feed_forward(const nn::Scope& layer, nn::Array x, int64_t hidden);

}  // namespace ingot
