// A model definition records its functions in the builder, and returns its task description.
#pragma once

#include "compiler/nn/builder.h"

namespace ingot {

// Runs the definition that the checkpoint's model_type names, from the table in architectures.cpp.
Json build_model(nn::Builder& builder);

// How the relatives of Llama differ from it.
struct DenseFamily {
  enum class Windows : uint8_t { kNone, kEveryLayer, kChosenLayers };

  bool qkv_bias = false;
  bool head_norms = false;
  Windows windows = Windows::kNone;
};

Json build_dense_decoder(nn::Builder& builder, const DenseFamily& family);
Json build_parakeet(nn::Builder& builder);
Json build_whisper(nn::Builder& builder);

}  // namespace ingot
