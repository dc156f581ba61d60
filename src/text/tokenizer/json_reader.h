#pragma once

#include "base/json.h"
#include "text/tokenizer_spec.h"

namespace ingot {

// Takes the tokenizers library's tokenizer.json, or a tekken.json.
TokenizerSpec read_json_tokenizer(const Json& file, std::string_view origin);

}  // namespace ingot
