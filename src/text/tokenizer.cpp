#include "text/tokenizer.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/strings.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/limits.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/tables.h"
#include "text/tokenizer/unigram.h"
#include "text/tokenizer/word_piece.h"
#include "text/unicode.h"

namespace ingot {
namespace {

// Pre-tokenizing recurses once for each step. Real files have under ten.
constexpr size_t kMaxSteps = 64;
constexpr std::string_view kRemedy = ". Use another tokenizer";

void check_rules(const TokenizerRules& rules, int32_t vocabulary_size, int32_t size) {
  check_count(std::max({rules.normalizer.size(), rules.pre_tokenizer.size(), rules.decoder.size()}),
              kMaxSteps, "steps in a stage of the tokenizer");
  check_count(rules.added_tokens.size(), kMaxAddedTokens, "added tokens");
  check_count(rules.prefix.size() + rules.suffix.size(), kMaxAffixTokens, "tokens around a text");
  const auto check = [](Token id, int32_t limit) {
    if (id < 0 || id >= limit) refuse("expected a token id from 0 to {}, found {}", limit - 1, id);
  };
  for (const AddedToken& token : rules.added_tokens) check(token.id, size);
  for (const Token id : rules.prefix) check(id, size);
  for (const Token id : rules.suffix) check(id, size);
  check_count(rules.pair.items.size(), kMaxAffixTokens, "tokens around a text");
  for (const Token id : rules.pair.items) {
    if (id != PairTemplate::kFirst && id != PairTemplate::kSecond) check(id, size);
  }
  check_token_length(rules.word_piece.continuation.size());
  if (rules.model.unknown != -1 || rules.word_piece.longest_word > 0)
    check(rules.model.unknown, vocabulary_size);
}

TokenizerTables make_tables(const TokenizerSpec& spec) {
  check_count(spec.vocabulary.size(), TokenizerSpec::kMaxTokens, "tokens");
  TokenizerTables tables{spec.rules, Vocabulary::build(spec.vocabulary)};
  tables.scores = spec.scores;
  tables.merges = MergeTable::build(spec.merges, tables.vocabulary);
  std::vector<std::string_view> spellings(spec.vocabulary.begin(), spec.vocabulary.end());
  check_rules(tables.rules, tables.vocabulary.spellings.size(), TokenizerSpec::kMaxTokens);
  for (AddedToken& token : tables.rules.added_tokens) {
    // Where a file gives one spelling two ids, the tokenizers library takes the vocabulary's.
    if (const Token id = tables.vocabulary.find(token.content); id >= 0) token.id = id;
    if (token.id >= std::ssize(spellings)) spellings.resize(token.id + 1);
    if (!token.content.empty()) spellings[token.id] = token.content;
  }
  size_t bytes = 0;
  for (const std::string_view spelling : spellings) {
    check_token_length(spelling.size());
    bytes += spelling.size();
  }
  Allowance allowance(bytes);
  for (const std::string_view spelling : spellings) {
    tables.token_bytes.add(
        spelling.empty() ? "" : decode_spelling(spec.rules.decoder, spelling, false, allowance));
  }
  return tables;
}

TokenizerTables checked(TokenizerTables tables) {
  if (!tables.vocabulary.is_sound() || !tables.merges.is_sound(tables.vocabulary.spellings.size()) ||
      !tables.token_bytes.is_sound() || tables.token_bytes.size() < tables.vocabulary.spellings.size() ||
      (!tables.scores.empty() && std::ssize(tables.scores) != tables.vocabulary.spellings.size())) {
    refuse("the tokenizer's tables are damaged");
  }
  if (tables.token_bytes.size() == 0) refuse("the vocabulary is empty");
  check_token_length(std::max(tables.vocabulary.spellings.longest(), tables.token_bytes.longest()));
  check_rules(tables.rules, tables.vocabulary.spellings.size(), tables.token_bytes.size());
  return tables;
}

// The added tokens that are sought after `normalizer` has run, or before any has if it is null.
std::vector<AddedToken> sought_tokens(const TokenizerRules& rules, const Normalizer* normalizer) {
  size_t bytes = 0;
  for (const AddedToken& token : rules.added_tokens) bytes += token.content.size();
  Allowance allowance(bytes);
  std::vector<AddedToken> sought;
  for (const AddedToken& token : rules.added_tokens) {
    if (token.normalized != (normalizer != nullptr)) continue;
    sought.push_back(token);
    if (normalizer != nullptr && !token.verbatim)
      sought.back().content = normalizer->apply(token.content, allowance).text;
  }
  return sought;
}

std::vector<AddedToken> normalized_tokens(const TokenizerRules& rules) {
  std::vector<AddedToken> tokens;
  std::ranges::copy_if(rules.added_tokens, std::back_inserter(tokens), &AddedToken::normalized);
  return tokens;
}

}  // namespace

struct Tokenizer::Impl {
  explicit Impl(TokenizerTables source)
      : tables(checked(std::move(source))),
        normalizer(tables.rules.normalizer),
        pre_tokenizer(tables.rules.pre_tokenizer),
        unigram(tables),
        raw_matcher(sought_tokens(tables.rules, nullptr)),
        normalized_matcher(sought_tokens(tables.rules, &normalizer)),
        spelling_matcher(normalized_tokens(tables.rules)),
        special(tables.token_bytes.size()) {
    for (const AddedToken& token : tables.rules.added_tokens) special[token.id] = token.special;
  }

  bool contains(Token token) const { return token >= 0 && token < tables.token_bytes.size(); }

  // Empty for an unused id.
  std::string_view spelling(Token token) const {
    const auto added = std::ranges::find(tables.rules.added_tokens, token, &AddedToken::id);
    if (added != tables.rules.added_tokens.end() && !added->content.empty()) return added->content;
    return token < tables.vocabulary.spellings.size() ? tables.vocabulary.spellings[token] : "";
  }

  // Where `part` of a text spells the tokens that are sought after normalizing, by where they end then.
  // Normalizing is local, so each stretch from one token to the next tells how far that moves.
  std::map<size_t, Span> places_before_normalizing(std::string_view text, Span part,
                                                   Allowance& allowance) const {
    const auto normal_size = [&](Span span) {
      return normalizer.apply(span.of(text), allowance).text.size();
    };
    std::map<size_t, Span> places;
    Span last{part.begin, part.begin};
    size_t end = 0;
    const auto note = [&](const AddedToken& /*token*/, Span found) {
      const Span place{part.begin + found.begin, part.begin + found.end};
      end += normal_size({last.begin, place.end}) - (places.empty() ? 0 : normal_size(last));
      places[end] = last = place;
      return false;
    };
    spelling_matcher.split(part.of(text), note, allowance);
    return places;
  }

  TokenizerTables tables;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  UnigramEncoder unigram;
  AddedTokenMatcher raw_matcher;
  AddedTokenMatcher normalized_matcher;
  AddedTokenMatcher spelling_matcher;  // the same tokens, as they are spelt before normalizing
  std::vector<bool> special;
};

Tokenizer::Tokenizer(std::unique_ptr<const Impl> impl) : impl_(std::move(impl)) {}
Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

Tokenizer Tokenizer::build(const TokenizerSpec& spec, std::string_view origin) {
  try {
    return Tokenizer(std::make_unique<Impl>(make_tables(spec)));
  } catch (const InputError& error) {
    refuse("{}: {}. Fetch the tokenizer again, or use another", origin, error.what());
  }
}

std::string Tokenizer::serialize() const { return write_tables(impl_->tables); }

Tokenizer Tokenizer::deserialize(Bytes bytes, std::string_view origin) {
  try {
    return Tokenizer(std::make_unique<Impl>(read_tables(as_text(bytes))));
  } catch (const InputError& error) {
    refuse("{}: {}. Export the model again", origin, error.what());
  }
}

std::vector<Token> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  if (const size_t at = find_invalid_utf8(text); at != std::string_view::npos) {
    refuse("the text is not valid UTF-8 at byte {}. Convert it to UTF-8", at);
  }
  std::vector<Token> tokens;
  Allowance allowance(text.size(), kRemedy);
  BpeEncoder bpe(impl_->tables);
  const auto apply_model = [&](std::string_view piece) {
    if (impl_->tables.rules.word_piece.longest_word > 0)
      return encode_word_pieces(impl_->tables, piece, tokens, allowance);
    impl_->tables.scores.empty() ? bpe.encode(piece, tokens)
                                 : impl_->unigram.encode(piece, tokens, allowance);
  };
  const PreTokenizer::Sink encode_piece = [&](std::string_view piece) {
    const size_t first = tokens.size();
    apply_model(piece);
    // A vocabulary may hold special tokens as pieces too, and so let a rejected one in after all.
    const auto is_control = [&](Token id) {
      return is_special(id) && id != impl_->tables.rules.model.unknown;
    };
    if (!options.may_match || std::ranges::none_of(std::span(tokens).subspan(first), is_control)) return;
    tokens.resize(first);
    for (size_t at = 0; at < piece.size(); at = unicode::next(piece, at))
      apply_model(Span{at, unicode::next(piece, at)}.of(piece));
  };
  const auto counts = [&](const AddedToken& token, std::optional<Span> place) {
    return (options.match_special || !token.special) &&
           (!options.may_match || options.may_match(token, place));
  };
  for (const auto& raw : impl_->raw_matcher.split(text, counts, allowance)) {
    if (raw.token >= 0) {
      tokens.push_back(raw.token);
      continue;
    }
    const Normalizer::Result normal = impl_->normalizer.apply(raw.span.of(text), allowance);
    std::map<size_t, Span> places;
    if (options.may_match) places = impl_->places_before_normalizing(text, raw.span, allowance);
    const auto counts_once_normal = [&](const AddedToken& token, Span span) {
      const auto place = places.find(span.end);
      return counts(token, place == places.end() ? std::nullopt : std::optional(place->second));
    };
    for (const auto& segment : impl_->normalized_matcher.split(normal.text, counts_once_normal, allowance)) {
      if (segment.token >= 0) {
        tokens.push_back(segment.token);
      } else {
        const bool at_start = raw.span.begin == 0 && !normal.lost_start && segment.span.begin == 0;
        impl_->pre_tokenizer.split(segment.span.of(normal.text), at_start, allowance, encode_piece);
      }
    }
  }
  if (options.add_special) {
    const TokenizerRules& rules = impl_->tables.rules;
    const auto missing_end = !tokens.empty() && !rules.prefix.empty() && tokens[0] == rules.prefix[0]
                                 ? rules.prefix.begin()
                                 : rules.prefix.end();
    tokens.insert(tokens.begin(), rules.prefix.begin(), missing_end);
    tokens.insert(tokens.end(), rules.suffix.begin(), rules.suffix.end());
  }
  return tokens;
}

FramedTokens Tokenizer::frame(std::span<const Token> first,
                              std::optional<std::span<const Token>> second) const {
  const TokenizerRules& rules = impl_->tables.rules;
  FramedTokens framed;
  const auto add = [&](std::span<const Token> more) {
    framed.tokens.insert(framed.tokens.end(), more.begin(), more.end());
  };
  if (!second || rules.pair.items.empty()) {
    add(rules.prefix);
    add(first);
    if (second) add(*second);
    add(rules.suffix);
    framed.first_segment = framed.tokens.size();
    return framed;
  }
  for (int32_t index = 0; const Token& item : rules.pair.items) {
    add(item >= 0 ? std::span(&item, 1) : item == PairTemplate::kFirst ? first : *second);
    if (index++ < rules.pair.first_segment) framed.first_segment = framed.tokens.size();
  }
  return framed;
}

std::string Tokenizer::decode(std::span<const Token> tokens, bool skip_special) const {
  Detokenizer detokenizer(*this, skip_special);
  std::string text;
  for (const Token token : tokens) text += detokenizer.push(token);
  return text + detokenizer.finish();
}

int32_t Tokenizer::size() const { return impl_->tables.token_bytes.size(); }

std::optional<Token> Tokenizer::find(std::string_view spelling) const {
  if (const Token id = impl_->tables.vocabulary.find(spelling); id >= 0) return id;
  for (const AddedToken& token : impl_->tables.rules.added_tokens) {
    if (token.content == spelling && !spelling.empty()) return token.id;
  }
  return std::nullopt;
}

bool Tokenizer::is_special(Token token) const { return impl_->contains(token) && impl_->special[token]; }

std::string_view Tokenizer::token_bytes(Token token) const {
  return impl_->contains(token) ? impl_->tables.token_bytes[token] : "";
}

Detokenizer::Detokenizer(const Tokenizer& tokenizer, bool skip_special)
    : tokenizer_(tokenizer.impl_.get()),
      skip_special_(skip_special),
      spaces_to_strip_(tokenizer_->tables.rules.strip_leading_spaces) {}

std::string Detokenizer::push(Token token) {
  if (!tokenizer_->contains(token) || (skip_special_ && tokenizer_->special[token])) return {};
  if (first_) {
    const std::string_view spelling = tokenizer_->spelling(token);
    Allowance allowance(spelling.size(), kRemedy);
    pending_ += decode_spelling(tokenizer_->tables.rules.decoder, spelling, true, allowance);
    first_ = spelling.empty();
  } else {
    pending_ += tokenizer_->tables.token_bytes[token];
  }
  for (; spaces_to_strip_ > 0 && pending_.starts_with(' '); --spaces_to_strip_) pending_.erase(0, 1);
  if (!pending_.empty()) spaces_to_strip_ = 0;
  return unicode::take_text(pending_, false);
}

std::string Detokenizer::finish() { return unicode::take_text(pending_, true); }

}  // namespace ingot
