#include "text/tokenizer/json_reader.h"

#include <algorithm>

#include "base/error.h"
#include "text/tokenizer.h"
#include "text/tokenizer/base64.h"
#include "text/tokenizer/limits.h"
#include "text/tokenizer/patterns.h"
#include "text/tokenizer/tekken_reader.h"
#include "text/tokenizer/word_piece.h"
#include "text/unicode.h"

namespace ingot {
namespace {

using Matches = PreTokenizerStep::Matches;

[[noreturn]] void unsupported(std::string_view part, std::string_view name) {
  refuse("the {} '{:.60}' is not supported", part, name);
}

bool flag(const Json& object, std::string_view key, bool fallback = false) {
  return object[key].is_null() ? fallback : object[key].as_bool(key);
}

const std::string& text(const Json& object, std::string_view key) { return object[key].as_string(key); }

const Json::Array& list(const Json& object, std::string_view key) {
  static const Json::Array kEmpty;
  return object[key].is_null() ? kEmpty : object[key].as_array(key);
}

Token token_id(const Json& value) {
  const int64_t id = value.as_int("a token id");
  if (id < 0 || id >= TokenizerSpec::kMaxTokens) {
    refuse("expected a token id from 0 to {}, found {}", TokenizerSpec::kMaxTokens - 1, id);
  }
  return static_cast<Token>(id);
}

std::string pattern_of(const Json& step) {
  const Json& pattern = step["pattern"];
  return pattern["Regex"].is_null() ? literal_pattern(text(pattern, "String")) : text(pattern, "Regex");
}

// Calls `read(type, step)` for a step, or for each step of a Sequence, which lists them under `key`.
void for_each_step(const Json& step, std::string_view key, const auto& read) {
  if (step.is_null()) return;
  const std::string& type = text(step, "type");
  if (type == "Sequence") {
    for (const Json& inner : step[key].as_array(key)) for_each_step(inner, key, read);
  } else {
    read(type, step);
  }
}

void read_normalizer(std::string_view type, const Json& step, std::vector<NormalizerStep>& steps) {
  using enum NormalizerStep::Kind;
  for (const auto& [name, kind] :
       {std::pair{"NFC", kNfc}, {"NFD", kNfd}, {"NFKC", kNfkc}, {"NFKD", kNfkd}, {"Lowercase", kLowercase}}) {
    if (type != name) continue;
    steps.push_back({kind});
    return;
  }
  if (type == "Strip") {
    if (flag(step, "strip_left")) steps.push_back({kStripLeft});
    if (flag(step, "strip_right")) steps.push_back({kStripRight});
  } else if (type == "Prepend") {
    steps.push_back({.kind = kPrepend, .content = text(step, "prepend")});
  } else if (type == "Replace") {
    steps.push_back({kReplace, pattern_of(step), text(step, "content")});
  } else if (type == "StripAccents") {
    steps.push_back({kReplace, R"(\p{M})", ""});
  } else if (type == "BertNormalizer") {
    BertNormalization how{.cleans = flag(step, "clean_text", true),
                          .parts_chinese = flag(step, "handle_chinese_chars", true),
                          .lowers = flag(step, "lowercase", true)};
    how.strips_accents = flag(step, "strip_accents", how.lowers);
    std::ranges::move(bert_normalizer(how), std::back_inserter(steps));
  } else if (type == "Precompiled") {
    if (step["precompiled_charsmap"].is_null()) return;
    const std::string map = from_base64(text(step, "precompiled_charsmap"));
    steps.push_back({.kind = kPrecompiled, .character_map = {map.begin(), map.end()}});
  } else {
    unsupported("normalizer", type);
  }
}

Matches behavior_of(const Json& step) {
  if (step["behavior"].is_null()) return Matches::kIsolated;
  const std::string& name = text(step, "behavior");
  if (name == "Isolated") return Matches::kIsolated;
  if (name == "Removed") return Matches::kRemoved;
  if (name == "MergedWithPrevious") return Matches::kMergedWithPrevious;
  if (name == "MergedWithNext") return Matches::kMergedWithNext;
  if (name == "Contiguous") return Matches::kContiguous;
  unsupported("split behavior", name);
}

// Older files have add_prefix_space in its place.
std::string_view prepend_scheme(const Json& metaspace) {
  if (!flag(metaspace, "add_prefix_space", true)) return "never";
  if (metaspace["prepend_scheme"].is_null()) return "always";
  const std::string& scheme = text(metaspace, "prepend_scheme");
  if (scheme != "always" && scheme != "first" && scheme != "never") unsupported("prepend_scheme", scheme);
  return scheme;
}

void read_pre_tokenizer(std::string_view type, const Json& step, std::vector<PreTokenizerStep>& steps) {
  using enum PreTokenizerStep::Kind;
  const auto split = [&](std::string_view pattern, Matches matches, bool invert = false) {
    steps.push_back({kSplit, std::string(pattern), matches, invert});
  };
  if (type == "Split") {
    split(pattern_of(step), behavior_of(step), flag(step, "invert"));
  } else if (type == "ByteLevel") {
    if (flag(step, "add_prefix_space", true)) steps.push_back({.kind = kPrefixEach, .content = " "});
    if (flag(step, "use_regex", true)) split(kGpt2Pattern, Matches::kIsolated);
    steps.push_back({kByteLevel});
  } else if (type == "Metaspace") {
    const std::string& mark = text(step, "replacement");
    const std::string_view scheme = prepend_scheme(step);
    steps.push_back({.kind = kReplaceSpaces, .content = mark});
    if (scheme != "never")
      steps.push_back({.kind = scheme == "first" ? kPrefixFirst : kPrefixEach, .content = mark});
    if (flag(step, "split", true)) split(literal_pattern(mark), Matches::kMergedWithNext);
  } else if (type == "Digits") {
    split(R"(\p{N})", flag(step, "individual_digits") ? Matches::kIsolated : Matches::kContiguous);
  } else if (type == "Punctuation") {
    split(R"([\p{P}$+<=>^`|~])", behavior_of(step));
  } else if (type == "Whitespace") {
    split(R"([\w\x{200c}\x{200d}]+|[^\w\x{200c}\x{200d}\s]+)", Matches::kRemoved, true);
  } else if (type == "BertPreTokenizer") {
    steps.push_back(bert_pre_tokenizer());
  } else if (type == "WhitespaceSplit") {
    split(R"(\s)", Matches::kRemoved);
  } else if (type == "CharDelimiterSplit") {
    split(literal_pattern(text(step, "delimiter")), Matches::kRemoved);
  } else {
    unsupported("pre-tokenizer", type);
  }
}

// Empty unless it has each text once, and one segment after the other. Only a reranker needs more.
PairTemplate read_pair(const Json& step) {
  PairTemplate pair;
  for (const Json& item : list(step, "pair")) {
    const Json& part = item["Sequence"].is_null() ? item["SpecialToken"] : item["Sequence"];
    const bool in_second = pair.first_segment < std::ssize(pair.items);
    if (!item["Sequence"].is_null()) {
      pair.items.push_back(text(part, "id") == "A" ? PairTemplate::kFirst : PairTemplate::kSecond);
    } else {
      for (const Json& id : list(step["special_tokens"][text(part, "id")], "ids"))
        pair.items.push_back(token_id(id));
    }
    check_count(pair.items.size(), kMaxAffixTokens, "tokens around a text");
    if (part["type_id"] == Json(1)) continue;
    if (in_second || part["type_id"] != Json(0)) return {};
    pair.first_segment = static_cast<int32_t>(pair.items.size());
  }
  const auto has_once = [&](Token which) { return std::ranges::count(pair.items, which) == 1; };
  return has_once(PairTemplate::kFirst) && has_once(PairTemplate::kSecond) ? pair : PairTemplate();
}

void read_post_processor(std::string_view type, const Json& step, TokenizerRules& rules) {
  std::vector<Token> before;
  if (type == "TemplateProcessing") {
    check_count(list(step, "single").size(), kMaxAffixTokens, "tokens around a text");
    int sequences = 0;
    for (const Json& item : list(step, "single")) {
      if (!item["Sequence"].is_null()) {
        ++sequences;
        continue;
      }
      const std::string& name = text(item["SpecialToken"], "id");
      for (const Json& id : step["special_tokens"][name]["ids"].as_array(str("the ids of {:.60}", name))) {
        (sequences == 0 ? before : rules.suffix).push_back(token_id(id));
      }
      check_count(before.size() + rules.prefix.size() + rules.suffix.size(), kMaxAffixTokens,
                  "tokens around a text");
    }
    if (sequences != 1) refuse("expected the post-processor to use the text once, found {} times", sequences);
    rules.pair = read_pair(step);
  } else if (type == "RobertaProcessing" || type == "BertProcessing") {
    for (const std::string_view key : {"cls", "sep"}) {
      if (list(step, key).size() != 2) refuse("{}: expected a token and its id", key);
      (key == "cls" ? before : rules.suffix).push_back(token_id(list(step, key)[1]));
    }
    const Token separator = rules.suffix.back();
    rules.pair = {{before[0], PairTemplate::kFirst, separator, PairTemplate::kSecond, separator}, 3};
    if (type == "RobertaProcessing") {
      rules.pair.items.insert(rules.pair.items.begin() + 2, separator);
      rules.pair.first_segment = static_cast<int32_t>(rules.pair.items.size());
    }
  } else if (type != "ByteLevel") {  // which changes only offsets
    unsupported("post-processor", type);
  }
  rules.prefix.insert(rules.prefix.begin(), before.begin(), before.end());
}

// We decode a token at a time, so once a step has `fused` the tokens, only a few others can follow.
void read_decoder(std::string_view type, const Json& step, bool& fused, TokenizerRules& rules) {
  using enum DecoderStep::Kind;
  if (rules.strip_leading_spaces > 0) unsupported("decoder after Strip", type);
  if (type == "Fuse") {
    fused = true;
  } else if (type == "Strip") {
    const int64_t start = step["start"].as_int("start");
    if (!fused || text(step, "content") != " " || step["stop"].as_int("stop") != 0 || start < 0) {
      refuse("the decoder 'Strip' is supported only for leading spaces after Fuse");
    }
    rules.strip_leading_spaces = static_cast<int32_t>(std::min<int64_t>(start, INT32_MAX));
  } else if (type == "Replace") {
    if (!step["pattern"]["Regex"].is_null()) unsupported("decoder", "Replace with a Regex");
    const std::string& old = text(step["pattern"], "String");
    if (fused && unicode::length(old) != 1) unsupported("decoder", "Replace across tokens");
    rules.decoder.push_back({kReplace, old, text(step, "content")});
  } else if (fused) {
    unsupported("decoder after Fuse or ByteLevel", type);
  } else if (type == "ByteLevel") {
    rules.decoder.push_back({kByteLevel});
    fused = true;
  } else if (type == "WordPiece") {
    std::ranges::move(word_piece_decoder(text(step, "prefix"), flag(step, "cleanup", true)),
                      std::back_inserter(rules.decoder));
  } else if (type == "ByteFallback") {
    rules.decoder.push_back({kByteFallback});
  } else if (type == "Metaspace") {
    const std::string& mark = text(step, "replacement");
    if (prepend_scheme(step) != "never") rules.decoder.push_back({kReplaceInFirst, mark, ""});
    rules.decoder.push_back({kReplace, mark, " "});
  } else {
    unsupported("decoder", type);
  }
}

Merge read_merge(const Json& merge, int32_t rank) {
  if (merge.is_string()) {
    const std::string& pair = merge.as_string("a merge");
    const size_t space = pair.find(' ');
    if (std::ranges::count(pair, ' ') == 1) return {pair.substr(0, space), pair.substr(space + 1), rank};
  } else if (const Json::Array& pair = merge.as_array("a merge"); pair.size() == 2) {
    return {pair[0].as_string("a merge"), pair[1].as_string("a merge"), rank};
  }
  refuse("expected a merge of two tokens, found {:.60}", merge.dump());
}

void check_is_plain_bpe(const Json& model) {
  if (!model["type"].is_null() && text(model, "type") != "BPE") unsupported("model", text(model, "type"));
  if (model["merges"].is_null()) unsupported("model", "WordLevel");
  for (const std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model[key].is_null() && !text(model, key).empty()) unsupported("BPE option", key);
  }
  if (!model["dropout"].is_null() && model["dropout"].as_number("dropout") != 0) {
    unsupported("BPE option", "dropout");
  }
}

void read_unigram(const Json& model, TokenizerSpec& spec) {
  for (const Json& entry : model["vocab"].as_array("the vocab of a Unigram model")) {
    const Json::Array& pair = entry.as_array("an entry of vocab");
    if (pair.size() != 2) refuse("expected a token and its score, found {:.60}", entry.dump());
    spec.vocabulary.push_back(pair[0].as_string("a token"));
    spec.scores.push_back(pair[1].as_number("a score"));
  }
  if (spec.scores.empty()) refuse("the vocabulary is empty");
  spec.rules.model = {.byte_fallback = flag(model, "byte_fallback"),
                      .unknown = model["unk_id"].is_null() ? -1 : token_id(model["unk_id"]),
                      .unknown_score = std::ranges::min(spec.scores) - ModelOptions::kUnknownPenalty};
}

void read_spellings(const Json& model, TokenizerSpec& spec) {
  for (const auto& [spelling, value] : model["vocab"].as_object("vocab")) {
    const size_t id = token_id(value);
    if (id >= spec.vocabulary.size()) spec.vocabulary.resize(id + 1);
    if (!spec.vocabulary[id].empty()) {
      refuse("'{:.60}' and '{:.60}' share the id {}", spec.vocabulary[id], spelling, id);
    }
    spec.vocabulary[id] = spelling;
  }
}

void read_word_piece(const Json& model, TokenizerSpec& spec) {
  read_spellings(model, spec);
  const Json& unknown = model["vocab"][text(model, "unk_token")];
  if (unknown.is_null()) refuse("the vocabulary lacks its unknown token, '{:.60}'", text(model, "unk_token"));
  spec.rules.model.unknown = token_id(unknown);
  const int64_t longest = model["max_input_chars_per_word"].as_int("max_input_chars_per_word");
  spec.rules.word_piece = {static_cast<int32_t>(std::clamp<int64_t>(longest, 1, INT32_MAX)),
                           text(model, "continuing_subword_prefix")};
}

void read_bpe(const Json& model, TokenizerSpec& spec) {
  check_is_plain_bpe(model);
  read_spellings(model, spec);
  spec.merges.reserve(list(model, "merges").size());
  for (const Json& merge : list(model, "merges")) {
    spec.merges.push_back(read_merge(merge, static_cast<int32_t>(spec.merges.size())));
  }
  ModelOptions& bpe = spec.rules.model;
  bpe = {.ignore_merges = flag(model, "ignore_merges"),
         .byte_fallback = flag(model, "byte_fallback"),
         .fuse_unknown = flag(model, "fuse_unk")};
  // Byte-level files often name an unknown token that they neither have nor need.
  if (!model["unk_token"].is_null()) {
    if (const Json& id = model["vocab"][text(model, "unk_token")]; !id.is_null()) bpe.unknown = token_id(id);
  }
}

TokenizerSpec read_spec(const Json& root) {
  TokenizerSpec spec;
  TokenizerRules& rules = spec.rules;
  const Json& model = root["model"];
  if (!model.is_object()) refuse("expected a tokenizer.json, found no 'model' in it");
  // Older files do not name the type.
  if (model["type"] == Json("Unigram") || model["vocab"].is_array()) {
    read_unigram(model, spec);
  } else {
    const bool is_word_piece =
        model["type"] == Json("WordPiece") || !model["max_input_chars_per_word"].is_null();
    (is_word_piece ? read_word_piece : read_bpe)(model, spec);
  }
  for (const Json& token : list(root, "added_tokens")) {
    const bool special = flag(token, "special");
    rules.added_tokens.push_back({.id = token_id(token["id"]),
                                  .content = text(token, "content"),
                                  .special = special,
                                  .normalized = flag(token, "normalized", !special),
                                  .single_word = flag(token, "single_word"),
                                  .lstrip = flag(token, "lstrip"),
                                  .rstrip = flag(token, "rstrip")});
  }
  for_each_step(root["normalizer"], "normalizers",
                [&](auto& type, auto& step) { read_normalizer(type, step, rules.normalizer); });
  for_each_step(root["pre_tokenizer"], "pretokenizers",
                [&](auto& type, auto& step) { read_pre_tokenizer(type, step, rules.pre_tokenizer); });
  for_each_step(root["post_processor"], "processors",
                [&](auto& type, auto& step) { read_post_processor(type, step, rules); });
  bool fused = false;
  for_each_step(root["decoder"], "decoders",
                [&](auto& type, auto& step) { read_decoder(type, step, fused, rules); });
  if (root["decoder"].is_null()) rules.decoder.push_back({DecoderStep::Kind::kSpaceBetween});
  return spec;
}

}  // namespace

TokenizerSpec read_json_tokenizer(const Json& file, std::string_view origin) {
  try {
    return is_tekken(file) ? read_tekken(file) : read_spec(file);
  } catch (const InputError& error) {
    refuse("{}: {}. Use a tokenizer that docs/text.md describes", origin, error.what());
  }
}

Tokenizer Tokenizer::from_json(const Json& tokenizer_json, std::string_view origin) {
  return build(read_json_tokenizer(tokenizer_json, origin), origin);
}

}  // namespace ingot
