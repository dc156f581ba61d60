// What transformers makes of the files around a tokenizer: tokenizer_config.json, special_tokens_map.json and
// added_tokens.json.
#pragma once

#include <map>

#include "compiler/readers/config.h"
#include "text/tokenizer_file.h"

namespace ingot {

// The spelling of each token that has a name, such as pad_token.
using NamedTokens = std::map<std::string, std::string>;

inline constexpr std::string_view kVocabularyFile = "vocab.json";

class TokenizerConfig {
 public:
  explicit TokenizerConfig(const Path& folder);

  const Config& keys() const { return config_; }
  NamedTokens named_tokens() const;

  // The tokenizer in `file`, which lies in the folder, with the rules and tokens that these files add.
  // Refuses a setting that it cannot follow.
  TokenizerFile read_tokenizer(const Path& file) const;

 private:
  TokenizerFile read_vocabulary(const Path& file) const;
  void set_spaces(TokenizerFile& tokenizer) const;
  void add_listed_tokens(TokenizerSpec& spec) const;
  void add_special_tokens(TokenizerSpec& spec) const;
  std::vector<std::string> special_tokens() const;
  void refuse_what_is_not_followed(const TokenizerSpec& spec) const;

  Path folder_;
  Config config_;
  std::string model_type_;
  std::string family_;  // "Llama" for the class LlamaTokenizerFast
};

}  // namespace ingot
