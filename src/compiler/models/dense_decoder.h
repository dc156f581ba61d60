#pragma once

#include "compiler/nn/builder.h"

namespace ingot {

// How the relatives of Llama differ from it.
struct DenseFamily {
  enum class Windows : uint8_t { kNone, kEveryLayer, kChosenLayers };

  bool qkv_bias = false;
  bool head_norms = false;
  Windows windows = Windows::kNone;

  // For a decoder within a larger model.
  const char* scope = "";
  bool always_tied = false;
  bool adds_embeddings = false;  // `forward` also takes [tokens, width], to add to the tokens' own
  bool takes_gains = false;      // and then the gain of each layer's second norm
};

// The function `forward` of any model that generates text, with the inputs that the runtime gives it.
struct DecoderInputs {
  explicit DecoderInputs(nn::Builder& builder);

  nn::Graph& graph;
  nn::Array ids;
  nn::Array positions;
  nn::Array output_rows;  // those that need logits
};

// Whether the configuration's layer_types make this layer one of `kind`, the family's alternative to full
// attention. Nothing if there are none.
std::optional<bool> is_layer_of(std::string_view kind, const Config& config, int64_t layer);

// Refuses attention heads that the kernels cannot run.
void check_heads(const Config& config, int64_t heads, int64_t kv_heads, int64_t head_size);

// A linear that refuses a bias in the checkpoint unless the configuration has one.
nn::Array strict_linear(const nn::Scope& scope, nn::Array x, int64_t features, bool bias);

// Records the function `forward`, and returns the description of a task that generates text.
Json build_dense_decoder(nn::Builder& builder, const Config& config, const DenseFamily& family);

// The feed-forward part of a block, which other models borrow.
nn::Array swiglu(const nn::Scope& scope, nn::Array x, int64_t hidden, bool inner_bias, bool outer_bias);

}  // namespace ingot
