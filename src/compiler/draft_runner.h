// Runs a text model on the checkpoint's own numbers, before any file exists. Each matrix is read when its
// turn comes and dropped again, so the memory that this takes does not grow with the model.
#pragma once

#include "compiler/draft.h"
#include "text/token.h"

namespace ingot {

// Is shown the input rows of a `linear` or a `mixture`, with the index of the matrix that they meet. Returns
// whether to go on.
using InputObserver = std::function<bool(int weight, std::span<const float> inputs)>;

void observe_inputs(const Draft& draft, std::span<const Token> tokens, const InputObserver& observer);

// [tokens, vocabulary]
std::vector<float> logits_of(const Draft& draft, std::span<const Token> tokens);

}  // namespace ingot
