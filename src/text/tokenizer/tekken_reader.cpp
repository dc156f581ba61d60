#include "text/tokenizer/tekken_reader.h"

#include <array>
#include <unordered_set>

#include "base/error.h"
#include "text/tokenizer/byte_level.h"

namespace ingot {
namespace {

// What files that list no special tokens mean.
constexpr std::array kEarlySpecialTokens = {"<unk>",
                                            "<s>",
                                            "</s>",
                                            "[INST]",
                                            "[/INST]",
                                            "[AVAILABLE_TOOLS]",
                                            "[/AVAILABLE_TOOLS]",
                                            "[TOOL_RESULTS]",
                                            "[/TOOL_RESULTS]",
                                            "[TOOL_CALLS]",
                                            "[IMG]",
                                            "<pad>",
                                            "[IMG_BREAK]",
                                            "[IMG_END]",
                                            "[PREFIX]",
                                            "[MIDDLE]",
                                            "[SUFFIX]",
                                            "[SYSTEM_PROMPT]",
                                            "[/SYSTEM_PROMPT]",
                                            "[TOOL_CONTENT]"};
constexpr size_t kByteValues = 256;

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char c : text.substr(0, text.find('='))) {
    const size_t digit = kDigits.find(c);
    if (digit == std::string_view::npos) refuse("expected token_bytes in base64, found '{:.40}'", text);
    bits = (bits << 6) | digit;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

size_t read_count(const Json& value, std::string_view what, size_t most) {
  const int64_t count = value.as_int(what);
  if (count < 0 || std::cmp_greater(count, most)) refuse("{} is {}, expected 0 to {}", what, count, most);
  return count;
}

std::vector<std::string> special_spellings(const Json& listed, size_t count) {
  std::vector<std::string> spellings;
  for (size_t id = 0; id < count; ++id) {
    const bool is_early = listed.is_null() && id < kEarlySpecialTokens.size();
    spellings.push_back(is_early ? kEarlySpecialTokens[id] : str("<SPECIAL_{}>", id));
  }
  if (listed.is_null()) return spellings;
  for (const Json& entry : listed.as_array("special_tokens")) {
    const size_t id = read_count(entry["rank"], "a special token's rank", TokenizerSpec::kMaxTokens);
    if (id >= count) refuse("a special token has the rank {}, and there are only {}", id, count);
    spellings[id] = entry["token_str"].as_string("token_str");
  }
  return spellings;
}

// The file lists more tokens than the model has, and the rest must not take part even in merging.
std::vector<std::string> ranked_bytes(const Json::Array& vocab, size_t count) {
  if (vocab.size() < count) refuse("vocab has {} tokens, expected at least {}", vocab.size(), count);
  std::vector<std::string> tokens;
  for (size_t rank = 0; rank < count; ++rank) {
    if (vocab[rank]["rank"] != Json(rank)) refuse("entry {} of vocab has another rank", rank);
    tokens.push_back(from_base64(vocab[rank]["token_bytes"].as_string("token_bytes")));
  }
  for (size_t byte = 0; byte < kByteValues; ++byte) {
    if (byte >= count || tokens[byte] != std::string(1, static_cast<char>(byte)))
      refuse("vocab does not start with the {} single bytes", kByteValues);
  }
  return tokens;
}

// Any two tokens that spell a third merge, at the third's rank.
std::vector<Merge> merges_of(const std::vector<std::string>& tokens) {
  const std::unordered_set<std::string_view> known(tokens.begin(), tokens.end());
  std::vector<Merge> merges;
  for (int32_t rank = 0; rank < std::ssize(tokens); ++rank) {
    const std::string_view token = tokens[rank];
    for (size_t cut = 1; cut < token.size(); ++cut) {
      if (known.contains(token.substr(0, cut)) && known.contains(token.substr(cut)))
        merges.push_back({to_byte_level(token.substr(0, cut)), to_byte_level(token.substr(cut)), rank});
    }
  }
  return merges;
}

}  // namespace

bool is_tekken(const Json& file) { return file["vocab"].is_array() && file["config"].is_object(); }

TokenizerSpec read_tekken(const Json& file) {
  const Json& config = file["config"];
  const size_t size =
      read_count(config["default_vocab_size"], "default_vocab_size", TokenizerSpec::kMaxTokens);
  const size_t specials =
      read_count(config["default_num_special_tokens"], "default_num_special_tokens", size);
  const std::vector<std::string> tokens = ranked_bytes(file["vocab"].as_array("vocab"), size - specials);

  TokenizerSpec spec{special_spellings(file["special_tokens"], specials), merges_of(tokens)};
  for (size_t id = 0; id < specials; ++id) {
    spec.rules.added_tokens.push_back({.id = static_cast<Token>(id), .special = true});
    if (spec.vocabulary[id] == "<s>") spec.rules.prefix = {static_cast<Token>(id)};
  }
  for (const std::string& token : tokens) spec.vocabulary.push_back(to_byte_level(token));
  spec.rules.pre_tokenizer = {{PreTokenizerStep::Kind::kSplit, config["pattern"].as_string("pattern")},
                              {PreTokenizerStep::Kind::kByteLevel}};
  spec.rules.bpe.ignore_merges = true;
  spec.rules.decoder = {{DecoderStep::Kind::kByteLevel}};
  return spec;
}

}  // namespace ingot
