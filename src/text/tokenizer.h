#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/json.h"
#include "text/span.h"
#include "text/token.h"

namespace ingot {

struct AddedToken;
struct TokenizerSpec;

struct EncodeOptions {
  // Adds the post-processor's BOS and EOS, but never a BOS that the text already starts with.
  bool add_special = false;
  // When false, the spelling of a special token is ordinary text.
  bool match_special = true;
  // If set, an added token that it rejects is ordinary text. It is told where the text spells the token,
  // unless only normalizing made that spelling.
  std::function<bool(const AddedToken&, std::optional<Span>)> may_match;
};

struct FramedTokens {
  std::vector<Token> tokens;
  size_t first_segment = 0;  // so many have the type 0, and the rest the type 1
};

// Text to tokens and back. It never changes once made, so threads may share it.
class Tokenizer {
 public:
  // `origin` names the source in error messages.
  static Tokenizer build(const TokenizerSpec& spec, std::string_view origin);
  // Takes a tokenizer.json or a tekken.json.
  static Tokenizer from_json(const Json& tokenizer_json, std::string_view origin);

  // The form stored in an .ingot file. deserialize() copies what it needs, so `bytes` may go afterwards.
  std::string serialize() const;
  static Tokenizer deserialize(Bytes bytes, std::string_view origin);

  Tokenizer(Tokenizer&&) noexcept;
  Tokenizer& operator=(Tokenizer&&) noexcept;
  ~Tokenizer();

  // Refuses text that is not UTF-8.
  std::vector<Token> encode(std::string_view text, EncodeOptions options = {}) const;
  // One text, or a pair, with all that the post-processor puts around them.
  FramedTokens frame(std::span<const Token> first, std::optional<std::span<const Token>> second = {}) const;
  // Always valid UTF-8: stray bytes become U+FFFD. Ids outside the vocabulary give no text.
  std::string decode(std::span<const Token> tokens, bool skip_special = true) const;

  // One more than the greatest id.
  int32_t size() const;
  // The token spelt `spelling` in the vocabulary or among the added tokens.
  std::optional<Token> find(std::string_view spelling) const;
  bool is_special(Token token) const;
  // What the token stands for in the middle of a text, which may be part of a UTF-8 character.
  std::string_view token_bytes(Token token) const;

 private:
  friend class Detokenizer;
  struct Impl;
  explicit Tokenizer(std::unique_ptr<const Impl> impl);

  std::unique_ptr<const Impl> impl_;
};

// Tokenizer::decode(), a token at a time. The tokenizer may move, but must outlive this.
class Detokenizer {
 public:
  explicit Detokenizer(const Tokenizer& tokenizer, bool skip_special = true);

  // The characters that `token` completes.
  std::string push(Token token);
  // U+FFFD if the last character is incomplete.
  std::string finish();

 private:
  const Tokenizer::Impl* tokenizer_;
  bool skip_special_;
  bool first_ = true;
  int32_t spaces_to_strip_;
  std::string pending_;
};

}  // namespace ingot
