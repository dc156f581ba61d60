// GGUF stores a tokenizer's tables, but only a name for its rules.
#include <cmath>

#include "base/error.h"
#include "base/strings.h"
#include "compiler/readers/gguf/gguf.h"
#include "text/tokenizer/patterns.h"
#include "text/tokenizer/sentencepiece_reader.h"

namespace ingot {
namespace {

using enum SentencePieceModel::Type;

const Json::Array& table(const Config& metadata, std::string_view key) {
  return metadata[key].as_array(metadata.name(key));
}

constexpr std::string_view kDigit = R"(\p{N})";
constexpr std::string_view kGpt4oPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kDeepSeekPattern =
    R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kKimiPattern =
    R"(\p{Han}+|[^\r\n\p{L}\p{N}]?(?:(?!\p{Han})[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])*(?:(?!\p{Han})[\p{Ll}\p{Lm}\p{Lo}\p{M}])+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?(?:(?!\p{Han})[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])+)"
    R"((?:(?!\p{Han})[\p{Ll}\p{Lm}\p{Lo}\p{M}])*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kSeedPattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}\r\n]+|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kBloomPattern = " ?[^(\\s|.,!?…。，、।۔،)]+";
constexpr std::string_view kEastAsian = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+";

struct ByteLevelRules {
  std::string_view names;                    // for tokenizer.ggml.pre
  std::array<std::string_view, 6> patterns;  // that split the text in turn
  bool composes = false;                     // NFC comes first
  bool ignores_merges = false;               // for a word that is a token
  bool adds_bos = false;                     // unless the file says
};

constexpr ByteLevelRules kByteLevelRules[] = {
    {"llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2", {kLlama3Pattern}, false, true, true},
    {"tekken pixtral", {kTekkenPattern}, false, true, true},
    {"glm4 glm5", {kLlama3Pattern}, false, true},
    {"dbrx smaug-bpe chatglm-bpe", {kLlama3Pattern}},
    {"qwen2 deepseek-r1-qwen megrez", {kQwen2Pattern}, true},
    {"stablelm2 hunyuan solar-open grok-2", {kQwen2Pattern}},
    {"qwen35", {kQwen35Pattern}, true},
    {"gpt-2 phi-2 gigachat mellum exaone4 jais trillion granite-docling", {kGpt2Pattern}},
    {"mpt olmo", {kGpt2Pattern}, true},
    {"smollm starcoder refact codeshell exaone minerva-7b", {kDigit, kGpt2Pattern}},
    {"command-r", {kDigit, kGpt2Pattern}, true},
    {"gpt-4o llama4 minimax-m2", {kGpt4oPattern}},
    {"tiny_aya", {R"(\d{1,3}(?=(?:\d{3})*\b))", kGpt4oPattern}},
    {"deepseek-v3 hunyuan-dense", {R"(\p{N}{1,3})", "[\u4e00-\u9fa5\u3040-\u30ff]+", kDeepSeekPattern}},
    {"deepseek-coder", {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", kEastAsian, kDigit}},
    {"deepseek-llm",
     {R"([\r\n])", R"(\s?[\p{Lu}\p{Ll}\p{Lt}]+)",
      "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+", R"(\s+$)", kEastAsian, kDigit}},
    {"kimi-k2", {kKimiPattern}},
    {"seed-coder", {kSeedPattern}, true},
    {"falcon", {R"([\p{P}$+<=>^~|`]+)", kGpt2Pattern, "[0-9][0-9][0-9]"}},
    {"bloom poro-chat gpt3-finnish", {kBloomPattern}},
    {"viking", {kBloomPattern, kDigit}},
};

// Null if the name is unknown.
const ByteLevelRules* find_rules(const std::string& name) {
  const auto* const found = std::ranges::find_if(kByteLevelRules, [&](const ByteLevelRules& each) {
    return std::ranges::count(split(each.names, ' '), name) > 0;
  });
  return found == std::end(kByteLevelRules) ? nullptr : found;
}

void set_byte_level_rules(const ByteLevelRules& named, TokenizerRules& rules) {
  if (named.composes) rules.normalizer.push_back({NormalizerStep::Kind::kNfc});
  for (const std::string_view pattern : named.patterns) {
    if (!pattern.empty())
      rules.pre_tokenizer.push_back({PreTokenizerStep::Kind::kSplit, std::string(pattern)});
  }
  rules.model.ignore_merges = named.ignores_merges;
  rules.pre_tokenizer.push_back({PreTokenizerStep::Kind::kByteLevel});
  rules.decoder.push_back({DecoderStep::Kind::kByteLevel});
}

void read_merges(const Config& metadata, TokenizerSpec& spec) {
  const std::string what = metadata.name("tokenizer.ggml.merges");
  for (const Json& merge : table(metadata, "tokenizer.ggml.merges")) {
    const std::string& pair = merge.as_string(what);
    const size_t space = pair.find(' ');
    if (space == std::string::npos) metadata.reject("tokenizer.ggml.merges", "pairs of tokens");
    spec.merges.push_back(
        {pair.substr(0, space), pair.substr(space + 1), static_cast<int32_t>(spec.merges.size())});
  }
}

std::vector<SentencePieceModel::Piece> read_pieces(const Config& metadata) {
  const std::string what = metadata.name("a token");
  const Json::Array& tokens = table(metadata, "tokenizer.ggml.tokens");
  const Json::Array& types = table(metadata, "tokenizer.ggml.token_type");
  if (types.size() != tokens.size()) metadata.reject("tokenizer.ggml.token_type", "a type for each token");
  std::vector<SentencePieceModel::Piece> pieces;
  pieces.reserve(tokens.size());
  for (size_t id = 0; id < tokens.size(); ++id) {
    pieces.push_back({.spelling = tokens[id].as_string(what),
                      .type = static_cast<SentencePieceModel::Type>(types[id].as_int(what))});
  }
  // Unused tokens at the end only fill the table up to the embedding's size.
  while (!pieces.empty() && pieces.back().type == kUnused) pieces.pop_back();
  return pieces;
}

void read_byte_level_tables(const Config& metadata, TokenizerSpec& spec) {
  for (const auto& [spelling, score, type] : read_pieces(metadata)) {
    if (type == kUnknown || type == kControl || type == kUserDefined)
      spec.rules.added_tokens.push_back(
          {static_cast<Token>(spec.vocabulary.size()), spelling, type != kUserDefined});
    spec.vocabulary.push_back(spelling);
  }
  read_merges(metadata, spec);
}

TokenizerSpec read_scored_pieces(const Config& metadata) {
  SentencePieceModel model{.pieces = read_pieces(metadata),
                           .is_unigram = false,
                           .byte_fallback = true,
                           .spaces = {.prefix = metadata.flag("tokenizer.ggml.add_space_prefix", true),
                                      .squeeze = metadata.flag("tokenizer.ggml.remove_extra_whitespaces")}};
  const std::string what = metadata.name("tokenizer.ggml.scores");
  const Json::Array& scores = table(metadata, "tokenizer.ggml.scores");
  if (scores.size() < model.pieces.size()) metadata.reject("tokenizer.ggml.scores", "a score for each token");
  for (size_t id = 0; id < model.pieces.size(); ++id) {
    model.pieces[id].score = static_cast<float>(scores[id].as_number(what));
    if (std::isnan(model.pieces[id].score)) metadata.reject("tokenizer.ggml.scores", "numbers");
  }
  TokenizerSpec spec = to_spec(model);
  spec.find_special_tokens_in_text();
  return spec;
}

}  // namespace

TextSettings read_gguf_text(const Config& metadata) {
  TextSettings settings{.templates = {metadata.text("tokenizer.chat_template", ""),
                                      metadata.text("tokenizer.chat_template.tool_use", "")}};
  for (const char* stop : {"eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"})
    add_stop_tokens(metadata, str("tokenizer.ggml.{}_token_id", stop), settings);

  const std::string model = metadata.text("tokenizer.ggml.model", "no_vocab");
  const std::string rules = metadata.text("tokenizer.ggml.pre", "default");
  const bool is_sentencepiece = model == "llama" || model == "gemma4";
  const ByteLevelRules* named = model == "gpt2" ? find_rules(rules) : nullptr;
  TokenizerSpec spec;
  if (is_sentencepiece) {
    spec = read_scored_pieces(metadata);
    if (model == "gemma4") {  // its scores say nothing
      spec.merges.clear();
      read_merges(metadata, spec);
    }
  } else if (named != nullptr) {
    set_byte_level_rules(*named, spec.rules);
    read_byte_level_tables(metadata, spec);
  } else {
    settings.no_tokenizer_reason =
        model == "no_vocab" || model == "none"
            ? "The checkpoint has no tokenizer"
            : str("The checkpoint's tokenizer ({}, {}) is of an unknown kind", model, rules);
    return settings;
  }
  for (const auto& [theirs, ours] : {std::pair{"bos", "bos"},
                                     {"eos", "eos"},
                                     {"unknown", "unk"},
                                     {"seperator", "sep"},
                                     {"padding", "pad"},
                                     {"mask", "mask"}}) {
    const int64_t id = metadata.integer(str("tokenizer.ggml.{}_token_id", theirs), -1);
    if (id >= 0 && id < std::ssize(spec.vocabulary))
      settings.named_tokens[str("{}_token", ours)] = spec.vocabulary[id];
  }
  if (metadata.flag("tokenizer.ggml.add_eos_token") && settings.named_tokens.contains("eos_token"))
    spec.rules.suffix = {static_cast<Token>(metadata.integer("tokenizer.ggml.eos_token_id"))};
  settings.tokenizer = Tokenizer::build(spec, metadata.origin());
  settings.add_bos = metadata.flag("tokenizer.ggml.add_bos_token", is_sentencepiece || named->adds_bos);
  add_usual_stop_tokens(settings);
  return settings;
}

}  // namespace ingot
