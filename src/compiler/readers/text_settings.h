// What a checkpoint says about text, beside its weights.
#pragma once

#include <set>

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

// The names of the files that read_text_settings() looks for.
inline constexpr std::string_view kTextFiles[] = {
    "tokenizer.json",      "tokenizer_config.json", "special_tokens_map.json",
    "chat_template.jinja", "chat_template.json",    "generation_config.json",
    "tekken.json"};

// `config` is the model's config.json.
TextSettings read_text_settings(const Path& folder, const Config& config);

// The folder's tokenizer.json or, if it has only that, its tekken.json.
Path tokenizer_in(const Path& folder);

// Replaces the tokenizer by the one in `file`. The files beside that one fill in what is missing.
void use_tokenizer(const Path& file, TextSettings& settings);

// Adds the ids that `config` gives under `key`, as one number or a list.
void add_stop_tokens(const Config& config, std::string_view key, TextSettings& settings);

}  // namespace ingot
