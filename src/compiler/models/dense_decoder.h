#pragma once

#include "compiler/nn/builder.h"

namespace ingot {

// How the relatives of Llama differ from it.
struct DenseFamily {
  enum class Windows : uint8_t { kNone, kEveryLayer, kChosenLayers, kEveryLayerIfAsked };

  bool qkv_bias = false;
  bool head_norms = false;
  Windows windows = Windows::kNone;
  const char* expert_size =
      nullptr;  // the key of an expert's hidden size, if experts replace the feed-forward part

  // For a decoder within a larger model.
  const char* scope = "";
  bool adds_embeddings = false;  // `forward` also takes [tokens, width], to add to the tokens' own
  bool takes_gains = false;      // and then the gain of each layer's second norm
};

// Records the function `forward`, and returns the description of a task that generates text.
Json build_dense_decoder(nn::Builder& builder, const Config& config, const DenseFamily& family);

}  // namespace ingot
