#include "compiler/readers/settings/text_settings.h"

#include <algorithm>

#include "base/notice.h"
#include "compiler/readers/settings/generation_config.h"

namespace ingot {
namespace {

using std::filesystem::exists;

// A template is its text, or one of several with names, in a list or an object.
ChatTemplates templates_in(const Config& config) {
  constexpr std::string_view kKey = "chat_template";
  if (!config[kKey].is_array() && !config[kKey].is_object()) return {config.text(kKey, "")};
  Json named = config[kKey].is_object() ? config[kKey] : Json::Object{};
  for (const Json& entry : config[kKey].is_array() ? config.list(kKey) : Json::Array()) {
    const std::string& name = entry["name"].as_string(config.name("a name in chat_template"));
    if (name == "default" || name == "tool_use") named.set(name, entry["template"]);
  }
  const Config by_name(named, config.name(kKey));
  return {by_name.text("default", ""), by_name.text("tool_use", "")};
}

std::string read_template(const Path& file) {
  if (!exists(file)) return "";
  std::string source = read_text_file(file);
  if (source.empty()) refuse("{}: is empty. Download it again, or delete it", file.string());
  return source;
}

ChatTemplates read_templates(const Path& folder, const Config& tokenizer_config) {
  const Path more = folder / "additional_chat_templates";
  ChatTemplates templates{read_template(more / "default.jinja"), read_template(more / "tool_use.jinja")};
  if (templates.usual.empty()) templates.usual = read_template(folder / "chat_template.jinja");
  if (templates.empty()) templates = templates_in(tokenizer_config);
  return templates.empty() ? templates_in(Config::read_optional(folder / "chat_template.json")) : templates;
}

// Takes what the files around a tokenizer say, where `settings` has nothing yet.
void fill_from_folder(const Path& folder, const TokenizerConfig& config, TextSettings& settings) {
  settings.named_tokens.merge(config.named_tokens());
  settings.add_bos = config.keys().flag("add_bos_token", settings.add_bos);
  if (settings.templates.empty()) settings.templates = read_templates(folder, config.keys());
}

// Without a tokenizer.json, whose post-processor would say so.
void end_prompts_as_told(const TokenizerConfig& config, const std::string& eos, TokenizerSpec& spec) {
  if (!config.keys().flag("add_eos_token")) return;
  for (const AddedToken& token : spec.rules.added_tokens) {
    if (token.content == eos && !eos.empty()) spec.rules.suffix = {token.id};
  }
}

}  // namespace

std::string TextSettings::spelling(const std::string& name) const {
  return named_tokens.contains(name) ? named_tokens.at(name) : "";
}

std::optional<Token> TextSettings::id(const std::string& name) const {
  return tokenizer && named_tokens.contains(name) ? tokenizer->find(named_tokens.at(name)) : std::nullopt;
}

TextSettings read_text_settings(const Path& folder, const Config& config) {
  TextSettings settings{.no_tokenizer_reason = std::string(kNoTokenizer),
                        .generation = find_generation_config(folder, config)};
  for (const Config& each : {config, config.section("text_config"), settings.generation})
    add_stop_tokens(each, "eos_token_id", settings);
  fill_from_folder(folder, TokenizerConfig(folder), settings);
  return settings;
}

void prefer_text_settings(const Path& folder, TextSettings& settings) {
  if (const Path file = folder / "generation_config.json"; exists(file)) {
    settings.generation = Config::read(file);
    add_stop_tokens(settings.generation, "eos_token_id", settings);
  }
  const TokenizerConfig config(folder);
  if (NamedTokens tokens = config.named_tokens(); !tokens.empty()) settings.named_tokens = std::move(tokens);
  if (ChatTemplates own = read_templates(folder, config.keys()); !own.empty())
    settings.templates = std::move(own);
}

Path tokenizer_in(const Path& path) {
  if (!std::filesystem::is_directory(path)) return path;
  const auto* name =
      std::ranges::find_if(kTokenizerFiles, [&](std::string_view each) { return exists(path / each); });
  return path / (name == std::end(kTokenizerFiles) ? kTokenizerFiles[0] : *name);
}

void use_tokenizer(const Path& file, TextSettings& settings, int64_t vocabulary) {
  using enum TokenizerFile::Kind;
  const TokenizerConfig config(file.parent_path());
  TokenizerFile found = config.read_tokenizer(file);
  check_tiktoken_size(found, file, vocabulary);
  if (found.kind == kSentencePiece) settings.add_bos = true;
  fill_from_folder(file.parent_path(), config, settings);
  if (found.kind != kJson) end_prompts_as_told(config, settings.spelling("eos_token"), found.spec);
  if (settings.templates.empty()) {
    settings.templates = {chat_template_for(settings.chat_format, found)};
    if (!settings.templates.empty())
      notice("Using the publisher's chat format. If this is a base model, run it with --raw");
  }
  // A model that takes audio brings a template of its own.
  const bool takes_audio = std::ranges::count(found.spec.vocabulary, "[BEGIN_AUDIO]") > 0;
  if (!settings.templates.empty() || takes_audio) found.spec.find_special_tokens_in_text();
  settings.tokenizer = Tokenizer::build(found.spec, file.string());

  for (const auto& [name, own] : {std::pair{"bos_token", found.bos_token}, {"eos_token", found.eos_token}}) {
    if (!own.empty() && !settings.id(name)) settings.named_tokens[name] = own;
  }
  if (found.kind == kTiktoken || settings.chat_format != ChatFormat::kNone) add_usual_stop_tokens(settings);
}

void check_tiktoken_size(const TokenizerFile& tokenizer, const Path& file, int64_t vocabulary) {
  constexpr int64_t kLlama3Tokens = 128000;
  const int64_t ordinary = std::ssize(tokenizer.spec.vocabulary);
  if (tokenizer.kind != TokenizerFile::Kind::kTiktoken || ordinary == kLlama3Tokens ||
      ordinary + std::ssize(tokenizer.spec.rules.added_tokens) == vocabulary)
    return;
  refuse(
      "{}: expected the {} ordinary tokens of Llama 3, found {}. Download it again if it is Llama 3's, and "
      "otherwise use the model's tokenizer.json",
      file.string(), kLlama3Tokens, ordinary);
}

void add_usual_stop_tokens(TextSettings& settings) {
  const Tokenizer& tokenizer = settings.tokenizer.value();
  for (const char* spelling : {"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>",
                               "<|end|>", "<end_of_turn>", "<turn|>", "<|END_OF_TURN_TOKEN|>"}) {
    if (const auto id = tokenizer.find(spelling)) settings.stop_tokens.insert(*id);
  }
  // In gpt-oss's format, <|end|> only ends one part of an answer.
  const auto end = tokenizer.find("<|end|>"), call = tokenizer.find("<|call|>"),
             last = tokenizer.find("<|return|>");
  if (!end || !call || !last) return;
  settings.stop_tokens.erase(*end);
  settings.stop_tokens.insert({*call, *last});
}

void add_stop_tokens(const Config& config, std::string_view key, TextSettings& settings) {
  for (const Json& each : config.list(key)) {
    const int64_t id = each.as_int(config.name(key));
    if (id >= 0 && id <= INT32_MAX)
      settings.stop_tokens.insert(static_cast<Token>(id));  // -1 stands for none
  }
}

}  // namespace ingot
