// GGUF stores a tokenizer's tables, but only a name for its rules.
#include <cmath>

#include "base/error.h"
#include "compiler/readers/gguf/gguf.h"
#include "text/tokenizer/patterns.h"
#include "text/tokenizer/sentencepiece_reader.h"

namespace ingot {
namespace {

using enum SentencePieceModel::Type;

const Json::Array& table(const Config& metadata, std::string_view key) {
  return metadata[key].as_array(metadata.name(key));
}

// Returns false if the rules of that name are unknown.
bool set_byte_level_rules(const std::string& name, TokenizerRules& rules) {
  const auto split = [&](std::string_view pattern) {
    rules.pre_tokenizer.push_back({PreTokenizerStep::Kind::kSplit, std::string(pattern)});
  };
  if (name == "llama-bpe" || name == "llama3" || name == "llama-v3" || name == "tekken") {
    split(name == "tekken" ? kTekkenPattern : kLlama3Pattern);
    rules.model.ignore_merges = true;
  } else if (name == "qwen2" || name == "deepseek-r1-qwen") {
    rules.normalizer.push_back({NormalizerStep::Kind::kNfc});
    split(kQwen2Pattern);
  } else if (name == "smollm" || name == "gpt-2") {
    if (name == "smollm") split(R"(\p{N})");
    split(kGpt2Pattern);
  } else {
    return false;
  }
  rules.pre_tokenizer.push_back({PreTokenizerStep::Kind::kByteLevel});
  rules.decoder.push_back({DecoderStep::Kind::kByteLevel});
  return true;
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
  const bool is_sentencepiece = model == "llama";
  TokenizerSpec spec;
  if (is_sentencepiece) {
    spec = read_scored_pieces(metadata);
  } else if (model == "gpt2" && set_byte_level_rules(rules, spec.rules)) {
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
  settings.add_bos =
      metadata.flag("tokenizer.ggml.add_bos_token", is_sentencepiece || spec.rules.model.ignore_merges);
  add_usual_stop_tokens(settings);
  return settings;
}

}  // namespace ingot
