// Models that make one row of numbers from a text: embedders and rerankers.
#pragma once

#include "compiler/nn/builder.h"

namespace ingot {

// Whether it is of BERT's kind.
bool is_text_encoder(const Config& config);
// Records `forward`, which gives the last layer's states. Of the description that it returns, only
// build_embedder() can make a task.
Json build_text_encoder(nn::Builder& builder);
// A cross-encoder's logit for the state of each first token.
nn::Array relevance_logit(nn::Graph& graph, nn::Array first);

// An encoder, or a decoder that sentence-transformers has saved.
bool is_embedder(const Checkpoint& checkpoint);
// The model and its task's description.
std::pair<Draft, Json> build_embedder(const Checkpoint& checkpoint);

}  // namespace ingot
