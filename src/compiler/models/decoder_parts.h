// What the definitions of language models share.
#pragma once

#include "compiler/nn/experts.h"

namespace ingot {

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

// The feed-forward part of a block.
nn::Array swiglu(const nn::Scope& scope, nn::Array x, int64_t hidden, bool inner_bias, bool outer_bias);

// residual + the answer of the experts under `scope`, of Qwen's kind: one more, of the size
// shared_expert_intermediate_size, serves every token through a gate.
nn::Array add_experts_and_shared(const nn::Scope& scope, const Config& config, nn::Array x,
                                 nn::Array residual, const op::Route& route);

// The description of a task that generates text.
Json generation_task(int64_t context_limit);

}  // namespace ingot
