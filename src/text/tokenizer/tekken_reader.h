// Mistral's tekken.json: ranked byte strings as in tiktoken, after a block of special tokens.
#pragma once

#include "base/json.h"
#include "text/tokenizer_spec.h"

namespace ingot {

bool is_tekken(const Json& file);
TokenizerSpec read_tekken(const Json& file);

}  // namespace ingot
