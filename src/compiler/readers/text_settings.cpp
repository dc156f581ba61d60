#include "compiler/readers/text_settings.h"

#include <algorithm>

#include "base/notice.h"
#include "base/strings.h"

namespace ingot {
namespace {

using std::filesystem::exists;

// A special token is its spelling, or an object that holds it.
std::string special_token(const Config& config, std::string_view key) {
  return config[key].is_object() ? config.section(key).text("content") : config.text(key, "");
}

// A template is its text, or a list of named ones.
std::string default_template(const Config& config) {
  if (!config["chat_template"].is_array()) return config.text("chat_template", "");
  for (const Json& entry : config.list("chat_template")) {
    if (entry["name"] == Json("default")) return entry["template"].as_string(config.name("chat_template"));
  }
  return "";
}

std::string read_template(const Path& folder, const Config& tokenizer_config) {
  if (const Path file = folder / "chat_template.jinja"; exists(file)) {
    std::string source = read_text_file(file);
    if (source.empty()) refuse("{}: is empty. Download it again, or delete it", file.string());
    return source;
  }
  const std::string text = default_template(tokenizer_config);
  return text.empty() ? default_template(Config::read_optional(folder / "chat_template.json")) : text;
}

// Reads what the files around a tokenizer say, where `settings` has nothing yet.
void fill_from_folder(const Path& folder, TextSettings& settings) {
  const Config config = Config::read_optional(folder / "tokenizer_config.json");
  for (const Config& each : {config, Config::read_optional(folder / "special_tokens_map.json")}) {
    if (settings.bos_token.empty()) settings.bos_token = special_token(each, "bos_token");
    if (settings.eos_token.empty()) settings.eos_token = special_token(each, "eos_token");
  }
  settings.add_bos = config.flag("add_bos_token", settings.add_bos);
  if (settings.chat_template.empty()) settings.chat_template = read_template(folder, config);
}

void add_token(const Config& listed_in, std::optional<int64_t> id, AddedToken token, TokenizerRules& rules) {
  if (!id || *id < 0 || *id >= TokenizerSpec::kMaxTokens)
    refuse("{}: the id of the token '{:.60}' is not valid. Download it again", listed_in.origin(),
           token.content);
  token.id = static_cast<Token>(*id);
  std::erase_if(rules.added_tokens, [&](const AddedToken& other) { return other.id == token.id; });
  rules.added_tokens.push_back(std::move(token));
}

// What transformers adds to a SentencePiece model, from the files beside it.
void extend_sentencepiece(const Path& folder, TokenizerRules& rules) {
  const Config added = Config::read_optional(folder / "added_tokens.json");
  for (const auto& [content, id] : added.members())
    add_token(added, id.as_int(added.name(content)), {.content = content}, rules);

  const Config config = Config::read_optional(folder / "tokenizer_config.json");
  const Config described = config.section("added_tokens_decoder");
  for (const auto& member : described.members()) {
    const Config token(member.second, described.name(member.first));
    add_token(config, parse_integer(member.first),
              {.content = token.text("content"),
               .special = token.flag("special"),
               .single_word = token.flag("single_word"),
               .lstrip = token.flag("lstrip"),
               .rstrip = token.flag("rstrip")},
              rules);
  }
  // The library puts a space before each stretch between added tokens. Newer models want one at the start
  // only.
  SpaceRules& spaces = rules.normalizer[0].spaces;
  spaces.prefix = spaces.prefix && config.flag("add_prefix_space", true);
  if (!spaces.prefix || config.flag("legacy", true)) return;
  spaces.prefix = false;
  rules.pre_tokenizer = {
      {.kind = PreTokenizerStep::Kind::kPrefixFirst, .content = std::string(SpaceRules::kMark)}};
}

// As in transformers, the draw is greedy unless the file asks for sampling.
Json read_sampling(const Config& generation) {
  Json sampling = Json::Object{};
  if (generation.flag("do_sample")) {
    sampling.set("temperature", generation.number("temperature", 1));
    sampling.set("top_k", std::max<int64_t>(generation.integer("top_k", 50), 0));
  }
  for (const char* key : {"top_p", "min_p", "repetition_penalty"}) {
    if (generation.has(key)) sampling.set(key, generation.number(key));
  }
  return sampling;
}

}  // namespace

TextSettings read_text_settings(const Path& folder, const Config& config) {
  const Config generation = Config::read_optional(folder / "generation_config.json");
  TextSettings settings{.sampling = read_sampling(generation)};
  add_stop_tokens(config, "eos_token_id", settings);
  add_stop_tokens(generation, "eos_token_id", settings);
  fill_from_folder(folder, settings);
  settings.no_tokenizer_reason = "The checkpoint has no tokenizer.json or tokenizer.model";
  return settings;
}

Path tokenizer_in(const Path& path) {
  if (!std::filesystem::is_directory(path)) return path;
  const auto* name =
      std::ranges::find_if(kTokenizerFiles, [&](std::string_view each) { return exists(path / each); });
  return path / (name == std::end(kTokenizerFiles) ? kTokenizerFiles[0] : *name);
}

void use_tokenizer(const Path& file, TextSettings& settings, ChatFormat chat_format) {
  TokenizerFile found = read_tokenizer_file(file);
  if (found.kind == TokenizerFile::Kind::kSentencePiece) {
    settings.add_bos = true;
    extend_sentencepiece(file.parent_path(), found.spec.rules);
  }
  fill_from_folder(file.parent_path(), settings);
  if (settings.chat_template.empty()) {
    settings.chat_template = chat_template_for(chat_format, found);
    if (!settings.chat_template.empty())
      notice("Using the publisher's chat format. If this is a base model, run it with --raw");
  }
  // A model that hears brings a template of its own.
  const bool hears = std::ranges::count(found.spec.vocabulary, "[BEGIN_AUDIO]") > 0;
  if (!settings.chat_template.empty() || hears) found.spec.find_special_tokens_in_text();
  const Tokenizer& tokenizer = settings.tokenizer.emplace(Tokenizer::build(found.spec, file.string()));

  if (!found.bos_token.empty() && !tokenizer.find(settings.bos_token)) settings.bos_token = found.bos_token;
  if (!found.eos_token.empty() && !tokenizer.find(settings.eos_token)) settings.eos_token = found.eos_token;
  if (found.kind == TokenizerFile::Kind::kTiktoken || chat_format != ChatFormat::kNone)
    add_usual_stop_tokens(settings);
}

void add_usual_stop_tokens(TextSettings& settings) {
  for (const char* spelling :
       {"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>"}) {
    if (const auto id = settings.tokenizer.value().find(spelling)) settings.stop_tokens.insert(*id);
  }
}

void add_stop_tokens(const Config& config, std::string_view key, TextSettings& settings) {
  for (const Json& each : config.list(key)) {
    const int64_t id = each.as_int(config.name(key));
    if (id >= 0 && id <= INT32_MAX)
      settings.stop_tokens.insert(static_cast<Token>(id));  // -1 stands for none
  }
}

}  // namespace ingot
