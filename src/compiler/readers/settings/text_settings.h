// What a checkpoint says about text, beside its weights.
#pragma once

#include <set>

#include "compiler/readers/sentence/word_pieces.h"
#include "compiler/readers/settings/chat_formats.h"
#include "compiler/readers/settings/tokenizer_config.h"
#include "text/tokenizer.h"

namespace ingot {

struct ChatTemplates {
  std::string usual;
  std::string with_tools;  // takes its place in a conversation that has tools

  bool empty() const { return usual.empty() && with_tools.empty(); }
};

struct TextSettings {
  std::optional<Tokenizer> tokenizer;
  std::string no_tokenizer_reason;
  ChatTemplates templates;
  ChatFormat chat_format = ChatFormat::kNone;  // stands in for a template
  NamedTokens named_tokens;
  bool add_bos = false;  // to a plain prompt, even if the tokenizer itself does not
  std::set<Token> stop_tokens;
  Config generation;  // the publisher's defaults, as in a generation_config.json

  // Empty if no token has that name.
  std::string spelling(const std::string& name) const;
  std::optional<Token> id(const std::string& name) const;
};

// In order of preference.
inline constexpr std::string_view kTokenizerFiles[] = {
    "tokenizer.json",     "tekken.json",        "tokenizer.model", "tokenizer.model.v7", "tokenizer.model.v3",
    "tokenizer.model.v2", "tokenizer.model.v1", kVocabularyFile,   kWordPieceFile};
// The other files that are looked for.
inline constexpr std::string_view kTextFiles[] = {"merges.txt",
                                                  "tokenizer_config.json",
                                                  "special_tokens_map.json",
                                                  "added_tokens.json",
                                                  "chat_template.jinja",
                                                  "chat_template.json",
                                                  "additional_chat_templates/default.jinja",
                                                  "additional_chat_templates/tool_use.jinja",
                                                  "generation_config.json"};
inline constexpr std::string_view kNoTokenizer =
    "The checkpoint has no tokenizer.json, tokenizer.model or vocab.json";

// All but the tokenizer. `config` is the model's config.json.
TextSettings read_text_settings(const Path& folder, const Config& config);
// Lets the files of an adapter's folder win over its base's.
void prefer_text_settings(const Path& folder, TextSettings& settings);

// For a folder, its tokenizer, or else the tokenizer.json that it lacks. Any other path is given back.
Path tokenizer_in(const Path& path);

// Replaces the tokenizer by the one in `file`, for a model with that many tokens. The files beside that one
// fill in what is missing.
void use_tokenizer(const Path& file, TextSettings& settings, int64_t vocabulary);

// A tiktoken file is read with Llama 3's special tokens, which follow its last rank. Refuses one that is not
// Llama 3's by its size, unless they then end where the model's vocabulary does.
void check_tiktoken_size(const TokenizerFile& tokenizer, const Path& file, int64_t vocabulary);

// Adds the tokens that end a turn in the common formats, for a checkpoint that does not list them all.
void add_usual_stop_tokens(TextSettings& settings);

// Adds the ids that `config` gives under `key`, as one number or a list.
void add_stop_tokens(const Config& config, std::string_view key, TextSettings& settings);

}  // namespace ingot
