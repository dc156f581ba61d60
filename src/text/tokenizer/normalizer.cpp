#include "text/tokenizer/normalizer.h"

#include "text/unicode.h"

namespace ingot {
namespace {

// With `surrounds`, each match stays, between two of `content`.
std::string replace_matches(std::string_view text, const Regex& regex, std::string_view content,
                            bool surrounds, Allowance& allowance) {
  std::string replaced;
  size_t done = 0;
  for (const Span match : regex.find_all(text, allowance)) {
    allowance.grow((surrounds ? 2 : 1) * content.size());
    replaced.append(text, done, match.begin - done).append(content);
    if (surrounds) replaced.append(match.of(text)).append(content);
    done = match.end;
  }
  return replaced.append(text, done);
}

// The tokenizers library looks up short graphemes whole, and takes the first rule that it meets.
std::string map_graphemes(std::string_view text, const CharacterMap& map, Allowance& allowance) {
  constexpr size_t kLongestWhole = 5;
  static const Regex kGrapheme(R"(\X)");
  std::string mapped;
  const auto add = [&](std::string_view part) {
    allowance.grow(part.size());
    mapped += part;
  };
  for (const Span span : kGrapheme.find_all(text, allowance)) {
    const std::string_view grapheme = span.of(text);
    const auto whole =
        grapheme.size() <= kLongestWhole ? map.find(grapheme, CharacterMap::Prefer::kShortest) : std::nullopt;
    if (whole) add(whole->replacement);
    for (size_t at = 0; !whole && at < grapheme.size(); at = unicode::next(grapheme, at)) {
      const std::string_view character = Span{at, unicode::next(grapheme, at)}.of(grapheme);
      const auto match = map.find(character, CharacterMap::Prefer::kShortest);
      add(match ? match->replacement : character);
    }
  }
  return mapped;
}

CharacterMap::Match next_replacement(std::string_view text, const CharacterMap& map,
                                     const AddedTokenMatcher& kept, Allowance& allowance) {
  if (const AddedToken* symbol = kept.longest_prefix(text, allowance))
    return {symbol->content.size(), symbol->content};
  const std::string_view character = text.substr(0, unicode::next(text, 0));
  return map.find(text, CharacterMap::Prefer::kLongest)
      .value_or(CharacterMap::Match{character.size(), character});
}

std::string as_sentencepiece(std::string_view text, const CharacterMap& map, const AddedTokenMatcher& kept,
                             SpaceRules rules, Allowance& allowance) {
  const std::string_view space = rules.escape ? SpaceRules::kMark : " ";
  std::string normal(rules.prefix ? space : "");
  bool after_space = true;
  while (!text.empty()) {
    auto [length, replacement] = next_replacement(text, map, kept, allowance);
    allowance.grow(replacement.size());
    text.remove_prefix(length);
    while (rules.squeeze && after_space && replacement.starts_with(' ')) replacement.remove_prefix(1);
    for (const char& c : replacement) normal += c == ' ' ? space : std::string_view(&c, 1);
    if (!replacement.empty()) after_space = replacement.ends_with(' ');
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
    if (step.kind == NormalizerStep::Kind::kReplace || step.kind == NormalizerStep::Kind::kSurround)
      steps_.back().regex.emplace(step.pattern);
  }
}

Normalizer::Result Normalizer::apply(std::string_view text, Allowance& allowance) const {
  using enum NormalizerStep::Kind;
  Result result{std::string(text)};
  std::string& normal = result.text;
  const auto become = [&](std::string changed) {
    allowance.grow(changed.size() - std::min(changed.size(), normal.size()));
    normal = std::move(changed);
  };
  for (const Step& step : steps_) {
    if (normal.empty()) break;
    switch (step.kind) {
      case kNfc: become(unicode::normalize(normal, unicode::Form::kNfc)); break;
      case kNfd: become(unicode::normalize(normal, unicode::Form::kNfd)); break;
      case kNfkc: become(unicode::normalize(normal, unicode::Form::kNfkc)); break;
      case kNfkd: become(unicode::normalize(normal, unicode::Form::kNfkd)); break;
      case kLowercase: become(unicode::to_lower(normal)); break;
      case kStripLeft:
        result.lost_start |= unicode::is_space(unicode::code_point_at(normal, 0));
        normal.erase(0, normal.size() - unicode::strip_left(normal, unicode::is_space).size());
        break;
      case kStripRight: normal.resize(unicode::strip_right(normal, unicode::is_space).size()); break;
      case kPrepend: become(step.content + normal); break;
      case kReplace:
      case kSurround:
        normal = replace_matches(normal, step.regex.value(), step.content, step.kind == kSurround, allowance);
        break;
      case kPrecompiled: normal = map_graphemes(normal, step.map, allowance); break;
      case kSentencePiece:
        normal = as_sentencepiece(normal, step.map, step.kept_matcher, step.spaces, allowance);
        break;
      case kCount: INGOT_ASSERT(false);
    }
  }
  return result;
}

}  // namespace ingot
