// Meta and Mistral keep their chat formats in code, so their own checkpoints come without a template.
#pragma once

#include "text/tokenizer_file.h"

namespace ingot {

enum class ChatFormat : uint8_t { kNone, kMeta, kMistral };

// The template that the publisher's format amounts to with this tokenizer; empty if it has none.
std::string chat_template_for(ChatFormat format, const TokenizerFile& tokenizer);

}  // namespace ingot
