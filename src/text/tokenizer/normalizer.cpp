#include "text/tokenizer/normalizer.h"

#include "text/tokenizer/growth.h"
#include "text/unicode.h"

namespace ingot {
namespace {

std::string replace_matches(std::string_view text, const Regex& regex, std::string_view content,
                            size_t original_size) {
  std::string replaced;
  size_t done = 0;
  for (const Span match : regex.find_all(text)) {
    replaced.append(text, done, match.begin - done).append(content);
    check_growth(original_size, replaced.size());
    done = match.end;
  }
  return replaced.append(text, done);
}

// The tokenizers library looks up short graphemes whole, and takes the first rule that it meets.
std::string map_graphemes(std::string_view text, const CharacterMap& map, size_t original_size) {
  constexpr size_t kLongestWhole = 5;
  static const Regex kGrapheme(R"(\X)");
  std::string mapped;
  for (const Span span : kGrapheme.find_all(text)) {
    const std::string_view grapheme = span.of(text);
    const auto whole =
        grapheme.size() <= kLongestWhole ? map.find(grapheme, CharacterMap::Prefer::kShortest) : std::nullopt;
    if (whole) mapped += whole->replacement;
    for (size_t at = 0; !whole && at < grapheme.size(); at = unicode::next(grapheme, at)) {
      const std::string_view character = Span{at, unicode::next(grapheme, at)}.of(grapheme);
      const auto match = map.find(character, CharacterMap::Prefer::kShortest);
      mapped += match ? match->replacement : character;
      check_growth(original_size, mapped.size());
    }
    check_growth(original_size, mapped.size());
  }
  return mapped;
}

CharacterMap::Match next_replacement(std::string_view text, const CharacterMap& map,
                                     const AddedTokenMatcher& kept) {
  if (const AddedToken* symbol = kept.longest_prefix(text)) return {symbol->content.size(), symbol->content};
  const std::string_view character = text.substr(0, unicode::next(text, 0));
  return map.find(text, CharacterMap::Prefer::kLongest)
      .value_or(CharacterMap::Match{character.size(), character});
}

std::string as_sentencepiece(std::string_view text, const CharacterMap& map, const AddedTokenMatcher& kept,
                             SpaceRules rules, size_t original_size) {
  const std::string_view space = rules.escape ? SpaceRules::kMark : " ";
  std::string normal(rules.prefix ? space : "");
  bool after_space = true;
  while (!text.empty()) {
    auto [length, replacement] = next_replacement(text, map, kept);
    text.remove_prefix(length);
    while (rules.squeeze && after_space && replacement.starts_with(' ')) replacement.remove_prefix(1);
    for (const char& c : replacement) normal += c == ' ' ? space : std::string_view(&c, 1);
    if (!replacement.empty()) after_space = replacement.ends_with(' ');
    check_growth(original_size, normal.size());
  }
  while (rules.squeeze && normal.ends_with(space)) normal.resize(normal.size() - space.size());
  return normal;
}

}  // namespace

Normalizer::Normalizer(const std::vector<NormalizerStep>& steps) {
  for (const NormalizerStep& step : steps) {
    std::vector<AddedToken> kept;
    kept.reserve(step.kept.size());
    for (const std::string& symbol : step.kept) kept.push_back({.content = symbol});
    steps_.push_back({step, CharacterMap(step.character_map), AddedTokenMatcher(std::move(kept))});
    if (step.kind == NormalizerStep::Kind::kReplace) steps_.back().regex.emplace(step.pattern);
  }
}

Normalizer::Result Normalizer::apply(std::string_view text) const {
  using enum NormalizerStep::Kind;
  Result result{std::string(text)};
  std::string& normal = result.text;
  for (const Step& step : steps_) {
    if (normal.empty()) break;
    switch (step.kind) {
      case kNfc: normal = unicode::normalize(normal, unicode::Form::kNfc); break;
      case kNfd: normal = unicode::normalize(normal, unicode::Form::kNfd); break;
      case kNfkc: normal = unicode::normalize(normal, unicode::Form::kNfkc); break;
      case kNfkd: normal = unicode::normalize(normal, unicode::Form::kNfkd); break;
      case kLowercase: normal = unicode::to_lower(normal); break;
      case kStripLeft:
        result.lost_start |= unicode::is_space(unicode::code_point_at(normal, 0));
        normal.erase(0, normal.size() - unicode::strip_left(normal, unicode::is_space).size());
        break;
      case kStripRight: normal.resize(unicode::strip_right(normal, unicode::is_space).size()); break;
      case kPrepend: normal.insert(0, step.content); break;
      case kReplace: normal = replace_matches(normal, step.regex.value(), step.content, text.size()); break;
      case kPrecompiled: normal = map_graphemes(normal, step.map, text.size()); break;
      case kSentencePiece:
        normal = as_sentencepiece(normal, step.map, step.kept_matcher, step.spaces, text.size());
        break;
      case kCount: INGOT_ASSERT(false);
    }
  }
  return result;
}

}  // namespace ingot
