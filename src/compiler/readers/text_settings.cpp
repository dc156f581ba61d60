#include "compiler/readers/text_settings.h"

#include "base/error.h"
#include "text/tokenizer/tekken_reader.h"

namespace ingot {
namespace {

using std::filesystem::exists;

constexpr const char* kTekkenFile = "tekken.json";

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
  settings.no_tokenizer_reason = "The checkpoint has no tokenizer.json";
  if (const Path file = tokenizer_in(folder); file.filename() == kTekkenFile) use_tokenizer(file, settings);
  return settings;
}

Path tokenizer_in(const Path& folder) {
  const Path usual = folder / "tokenizer.json";
  return !exists(usual) && exists(folder / kTekkenFile) ? folder / kTekkenFile : usual;
}

void use_tokenizer(const Path& file, TextSettings& settings) {
  const Json contents = Json::read(file);
  settings.tokenizer = Tokenizer::from_json(contents, file.string());
  fill_from_folder(file.parent_path(), settings);
  // A template spells out its special tokens, which Tekken would take for text.
  if (is_tekken(contents)) {
    settings.chat_template.clear();
    settings.bos_token = "<s>";
    settings.eos_token = "</s>";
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
