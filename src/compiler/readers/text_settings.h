// What a checkpoint says about text, beside its weights.
#pragma once

#include <set>

#include "compiler/readers/chat_formats.h"
#include "compiler/readers/config.h"
#include "text/tokenizer.h"

namespace ingot {

struct TextSettings {
  std::optional<Tokenizer> tokenizer;
  std::string no_tokenizer_reason;
  std::string chat_template;
  std::string bos_token;
  std::string eos_token;
  bool add_bos = false;  // to a plain prompt, even if the tokenizer itself does not
  std::set<Token> stop_tokens;
  Json sampling = Json::Object{};  // the publisher's defaults
};

// In order of preference.
inline constexpr std::string_view kTokenizerFiles[] = {
    "tokenizer.json",     "tekken.json",        "tokenizer.model",   "tokenizer.model.v7",
    "tokenizer.model.v3", "tokenizer.model.v2", "tokenizer.model.v1"};
// The other files that are looked for.
inline constexpr std::string_view kTextFiles[] = {"tokenizer_config.json", "special_tokens_map.json",
                                                  "added_tokens.json",     "chat_template.jinja",
                                                  "chat_template.json",    "generation_config.json"};

// All but the tokenizer. `config` is the model's config.json.
TextSettings read_text_settings(const Path& folder, const Config& config);

// For a folder, its tokenizer, or else the tokenizer.json that it lacks. Any other path is given back.
Path tokenizer_in(const Path& path);

// Replaces the tokenizer by the one in `file`. The files beside that one fill in what is missing, and
// `chat_format` stands in for a template.
void use_tokenizer(const Path& file, TextSettings& settings, ChatFormat chat_format = ChatFormat::kNone);

// Adds the tokens that end a turn in the common formats, for a checkpoint that does not list them all.
void add_usual_stop_tokens(TextSettings& settings);

// Adds the ids that `config` gives under `key`, as one number or a list.
void add_stop_tokens(const Config& config, std::string_view key, TextSettings& settings);

}  // namespace ingot
