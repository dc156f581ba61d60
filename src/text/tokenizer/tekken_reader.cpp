#include "text/tokenizer/tekken_reader.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "text/tokenizer/base64.h"
#include "text/tokenizer/limits.h"
#include "text/tokenizer/tiktoken_reader.h"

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
  return tokens;
}

}  // namespace

bool is_tekken(const Json& file) { return file["vocab"].is_array() && file["config"].is_object(); }

TokenizerSpec read_tekken(const Json& file) {
  const Json& config = file["config"];
  const size_t size =
      read_count(config["default_vocab_size"], "default_vocab_size", TokenizerSpec::kMaxTokens);
  const size_t specials = read_count(config["default_num_special_tokens"], "default_num_special_tokens",
                                     std::min(size, kMaxAddedTokens));
  const std::vector<std::string> tokens = ranked_bytes(file["vocab"].as_array("vocab"), size - specials);

  TokenizerSpec spec{special_spellings(file["special_tokens"], specials)};
  for (size_t id = 0; id < specials; ++id) {
    spec.rules.added_tokens.push_back({.id = static_cast<Token>(id), .special = true});
    if (spec.vocabulary[id] == "<s>") spec.rules.prefix = {static_cast<Token>(id)};
  }
  add_ranked_tokens(tokens, config["pattern"].as_string("pattern"), spec);
  // A model that takes audio brings a chat template of its own, which spells the special tokens.
  if (!file["audio"].is_null()) spec.find_special_tokens_in_text();
  return spec;
}

}  // namespace ingot
