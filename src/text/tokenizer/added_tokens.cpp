#include "text/tokenizer/added_tokens.h"

#include <algorithm>
#include <span>

#include "text/unicode.h"

namespace ingot {
namespace {

bool is_word_character(std::string_view text, size_t at, Allowance& allowance) {
  static const Regex kWord(R"([\w\x{200c}\x{200d}])");
  return !kWord.find_all(Span{at, unicode::next(text, at)}.of(text), allowance).empty();
}

bool touches_word(std::string_view text, Span span, Allowance& allowance) {
  return (span.begin > 0 && is_word_character(text, unicode::previous(text, span.begin), allowance)) ||
         (span.end < text.size() && is_word_character(text, span.end, allowance));
}

}  // namespace

AddedTokenMatcher::AddedTokenMatcher(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.content.empty(); });
  std::ranges::stable_sort(tokens_, {}, &AddedToken::content);
  for (const AddedToken& token : tokens_) {
    check_token_length(token.content.size());
    first_bytes_.set(static_cast<unsigned char>(token.content[0]));
  }
}

const AddedToken* AddedTokenMatcher::longest_prefix(std::string_view text, Allowance& allowance) const {
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = tokens_;
  for (size_t at = 0; at < text.size() && !candidates.empty(); ++at) {
    allowance.spend(2);
    const auto byte_of = [at](const AddedToken& token) {
      return at < token.content.size() ? static_cast<unsigned char>(token.content[at]) : -1;
    };
    candidates = std::ranges::equal_range(candidates, static_cast<unsigned char>(text[at]), {}, byte_of);
    if (!candidates.empty() && candidates[0].content.size() == at + 1) longest = candidates.data();
  }
  return longest;
}

std::vector<AddedTokenMatcher::Segment> AddedTokenMatcher::split(std::string_view text, const Filter& counts,
                                                                 Allowance& allowance) const {
  std::vector<Segment> segments;
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    const AddedToken* token = first_bytes_[static_cast<unsigned char>(text[at])]
                                  ? longest_prefix(text.substr(at), allowance)
                                  : nullptr;
    if (token == nullptr) {
      ++at;
      continue;
    }
    Span span{at, at + token->content.size()};
    // The search goes on from here even if the token swallows white space, as in the tokenizers library.
    at = span.end;
    if (!counts(*token, span) || (token->single_word && touches_word(text, span, allowance))) continue;
    if (token->lstrip && span.begin > done) {
      span.begin = done + unicode::strip_right(Span{done, span.begin}.of(text), unicode::is_space).size();
    }
    if (token->rstrip) {
      span.end =
          text.size() - unicode::strip_left(text.substr(std::max(span.end, done)), unicode::is_space).size();
    }
    if (span.begin > done) segments.push_back({{done, span.begin}});
    segments.push_back({span, token->id});
    done = span.end;
  }
  if (done < text.size()) segments.push_back({{done, text.size()}});
  return segments;
}

}  // namespace ingot
