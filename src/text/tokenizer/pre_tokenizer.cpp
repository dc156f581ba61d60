#include "text/tokenizer/pre_tokenizer.h"

#include <string>

#include "text/tokenizer/byte_level.h"

namespace ingot {
namespace {

std::vector<Span> split_at(std::string_view text, const Regex& regex, const PreTokenizerStep& step,
                           Allowance& allowance) {
  using enum PreTokenizerStep::Matches;
  std::vector<Span> pieces;
  bool after_match = false;
  const auto add = [&](Span span, bool is_match) {
    const bool joins = (step.matches == kMergedWithPrevious && is_match && !after_match) ||
                       (step.matches == kMergedWithNext && !is_match && after_match) ||
                       (step.matches == kContiguous && is_match == after_match);
    if (joins && !pieces.empty()) {
      pieces.back().end = span.end;
    } else if (step.matches != kRemoved || !is_match) {
      pieces.push_back(span);
    }
    after_match = is_match;
  };
  size_t done = 0;
  for (const Span match : regex.find_all(text, allowance)) {
    if (match.begin > done) add({done, match.begin}, step.invert);
    add(match, !step.invert);
    done = match.end;
  }
  if (done < text.size()) add({done, text.size()}, step.invert);
  return pieces;
}

std::string replace_spaces(std::string_view text, std::string_view content, Allowance& allowance) {
  std::string replaced;
  for (const char& c : text) {
    if (c == ' ') allowance.grow(content.size());
    replaced += c == ' ' ? content : std::string_view(&c, 1);
  }
  return replaced;
}

}  // namespace

PreTokenizer::PreTokenizer(const std::vector<PreTokenizerStep>& steps) {
  for (const PreTokenizerStep& step : steps) {
    steps_.push_back({step, std::nullopt});
    if (step.kind == PreTokenizerStep::Kind::kSplit) steps_.back().regex.emplace(step.pattern);
  }
}

void PreTokenizer::split(std::string_view text, bool at_start, Allowance& allowance, const Sink& sink) const {
  apply(0, text, at_start, allowance, sink);
}

void PreTokenizer::apply(size_t index, std::string_view piece, bool at_start, Allowance& allowance,
                         const Sink& sink) const {
  using enum PreTokenizerStep::Kind;
  if (piece.empty()) return;
  if (index == steps_.size()) {
    sink(piece);
    return;
  }
  const Step& step = steps_[index];
  const auto pass_on = [&](std::string_view text) { apply(index + 1, text, at_start, allowance, sink); };
  switch (step.kind) {
    case kSplit:
      for (const Span span : split_at(piece, step.regex.value(), step, allowance)) {
        apply(index + 1, span.of(piece), at_start && span.begin == 0, allowance, sink);
      }
      break;
    case kReplaceSpaces: pass_on(replace_spaces(piece, step.content, allowance)); break;
    case kPrefixEach:
    case kPrefixFirst:
      if ((step.kind == kPrefixEach || at_start) && !piece.starts_with(step.content)) {
        allowance.grow(step.content.size());
        pass_on(std::string(step.content).append(piece));
      } else {
        pass_on(piece);
      }
      break;
    case kByteLevel: {
      const std::string spelt = to_byte_level(piece);
      allowance.grow(spelt.size() - piece.size());
      pass_on(spelt);
      break;
    }
    case kCount: INGOT_ASSERT(false);
  }
}

}  // namespace ingot
