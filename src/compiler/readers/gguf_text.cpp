// GGUF stores a tokenizer's tables, but only a name for its rules.
#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "base/error.h"
#include "compiler/readers/gguf.h"
#include "text/tokenizer_spec.h"

namespace ingot {
namespace {

enum TokenType : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused };

constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
// The metadata names one or two stops, and these end a turn as well.
constexpr std::string_view kStopSpellings[] = {"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>",
                                               "<|endoftext|>"};

std::string llama3_pattern(std::string_view digits) {
  return str(
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
      digits);
}

const Json::Array& table(const Config& metadata, std::string_view key) {
  return metadata[key].as_array(metadata.name(key));
}

// Returns false if the rules of that name are unknown.
bool set_byte_level_rules(const std::string& name, TokenizerRules& rules) {
  const auto split = [&](std::string_view pattern) {
    rules.pre_tokenizer.push_back({PreTokenizerStep::Kind::kSplit, std::string(pattern)});
  };
  if (name == "llama-bpe" || name == "llama3") {
    split(llama3_pattern(R"(\p{N}{1,3})"));
    rules.bpe.ignore_merges = true;
  } else if (name == "qwen2" || name == "deepseek-r1-qwen") {
    rules.normalizer.push_back({NormalizerStep::Kind::kNfc});
    split(llama3_pattern(R"(\p{N})"));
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

void set_sentencepiece_rules(const Config& metadata, TokenizerRules& rules) {
  const std::string mark = "\u2581";
  rules.pre_tokenizer.push_back({.kind = PreTokenizerStep::Kind::kReplaceSpaces, .content = mark});
  if (metadata.flag("tokenizer.ggml.add_space_prefix", true)) {
    rules.pre_tokenizer.push_back({.kind = PreTokenizerStep::Kind::kPrefixFirst, .content = mark});
    rules.strip_leading_spaces = 1;
  }
  rules.bpe.byte_fallback = true;
  rules.decoder = {{DecoderStep::Kind::kReplace, mark, " "}, {DecoderStep::Kind::kByteFallback}};
}

// SentencePiece joins any two pieces that spell a third, the one with the best score first.
void derive_merges(const Config& metadata, TokenizerSpec& spec) {
  const std::string what = metadata.name("tokenizer.ggml.scores");
  const Json::Array& scores = table(metadata, "tokenizer.ggml.scores");
  if (scores.size() != spec.vocabulary.size())
    metadata.reject("tokenizer.ggml.scores", "a score for each token");
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t id) { return scores[id].as_number(what); });

  const std::unordered_set<std::string_view> pieces(spec.vocabulary.begin(), spec.vocabulary.end());
  for (const size_t id : order) {
    const std::string& piece = spec.vocabulary[id];
    for (size_t cut = 1; cut < piece.size(); ++cut) {
      Merge merge{piece.substr(0, cut), piece.substr(cut), static_cast<int32_t>(spec.merges.size())};
      if (pieces.contains(merge.left) && pieces.contains(merge.right))
        spec.merges.push_back(std::move(merge));
    }
  }
}

void read_vocabulary(const Config& metadata, TokenizerSpec& spec) {
  const std::string what = metadata.name("a token");
  const Json::Array& tokens = table(metadata, "tokenizer.ggml.tokens");
  const Json::Array& types = table(metadata, "tokenizer.ggml.token_type");
  if (types.size() != tokens.size()) metadata.reject("tokenizer.ggml.token_type", "a type for each token");
  // Unused tokens at the end only fill the table up to the embedding's size.
  size_t count = tokens.size();
  while (count > 0 && types[count - 1].as_int(what) == kUnused) --count;
  for (size_t id = 0; id < count; ++id) {
    const std::string& spelling = spec.vocabulary.emplace_back(tokens[id].as_string(what));
    const int64_t type = types[id].as_int(what);
    if (type != kUnknown && type != kControl && type != kUserDefined) continue;
    spec.rules.added_tokens.push_back({static_cast<Token>(id), spelling, type != kUserDefined});
  }
}

}  // namespace

TextSettings read_gguf_text(const Config& metadata) {
  TextSettings settings{.chat_template = metadata.text("tokenizer.chat_template", "")};
  for (const char* stop : {"eos", "eot", "eom"})
    add_stop_tokens(metadata, str("tokenizer.ggml.{}_token_id", stop), settings);

  const std::string model = metadata.text("tokenizer.ggml.model", "no_vocab");
  const std::string rules = metadata.text("tokenizer.ggml.pre", "default");
  const bool is_sentencepiece = model == "llama";
  TokenizerSpec spec;
  if (is_sentencepiece) {
    set_sentencepiece_rules(metadata, spec.rules);
  } else if (model != "gpt2" || !set_byte_level_rules(rules, spec.rules)) {
    settings.no_tokenizer_reason =
        model == "no_vocab" || model == "none"
            ? "The checkpoint has no tokenizer"
            : str("The checkpoint's tokenizer ({}, {}) is of an unknown kind", model, rules);
    return settings;
  }
  read_vocabulary(metadata, spec);
  (is_sentencepiece ? derive_merges : read_merges)(metadata, spec);
  settings.tokenizer = Tokenizer::build(spec, metadata.origin());

  const auto spelling = [&](std::string_view key) {
    const int64_t id = metadata.integer(key, -1);
    return id >= 0 && id < std::ssize(spec.vocabulary) ? spec.vocabulary[id] : "";
  };
  settings.bos_token = spelling("tokenizer.ggml.bos_token_id");
  settings.eos_token = spelling("tokenizer.ggml.eos_token_id");
  settings.add_bos =
      metadata.flag("tokenizer.ggml.add_bos_token", is_sentencepiece || spec.rules.bpe.ignore_merges);
  for (const std::string_view stop : kStopSpellings) {
    if (const auto id = settings.tokenizer->find(stop)) settings.stop_tokens.insert(*id);
  }
  return settings;
}

}  // namespace ingot
