#pragma once

#include "base/file.h"
#include "text/tokenizer_spec.h"

namespace ingot {

struct TokenizerFile {
  enum class Kind : uint8_t { kJson, kTekken, kSentencePiece, kTiktoken, kVocabulary };
  Kind kind{};
  TokenizerSpec spec;
  // Empty for a tokenizer.json, which leaves them to the files beside it.
  std::string bos_token;
  std::string eos_token;
  std::string version;  // of Mistral's chat format, in a tekken.json
};

// Tells the kinds apart by their contents, since two of them are published as tokenizer.model.
TokenizerFile read_tokenizer_file(const Path& path);

}  // namespace ingot
