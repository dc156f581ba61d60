// A model definition records its functions in the builder, and returns its task description.
#pragma once

#include "compiler/nn/builder.h"

namespace ingot {

// Runs the definition that the checkpoint's model_type names, from the table in architectures.cpp.
Json build_model(nn::Builder& builder);
// Refuses what build_model() would before it looks for a definition's settings and tensors.
void check_architecture(const Config& config);

Json build_gpt2(nn::Builder& builder);
Json build_qwen35(nn::Builder& builder);
Json build_voxtral(nn::Builder& builder);
Json build_voxtral_realtime(nn::Builder& builder);
Json build_parakeet(nn::Builder& builder);
Json build_whisper(nn::Builder& builder);

}  // namespace ingot
