#include "text/tokenizer/pre_tokenizer.h"

#include <string>

#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/growth.h"

namespace ingot {
namespace {

std::vector<Span> split_at(std::string_view text, const Regex& regex, const PreTokenizerStep& step) {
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
  for (const Span match : regex.find_all(text)) {
    if (match.begin > done) add({done, match.begin}, step.invert);
    add(match, !step.invert);
    done = match.end;
  }
  if (done < text.size()) add({done, text.size()}, step.invert);
  return pieces;
}

std::string replace_spaces(std::string_view text, std::string_view content, size_t original_size) {
  std::string replaced;
  for (const char& c : text) {
    replaced += c == ' ' ? content : std::string_view(&c, 1);
    check_growth(original_size, replaced.size());
  }
  return replaced;
}

}  // namespace

struct PreTokenizer::Job {
  const Sink& sink;
  size_t text_size = 0;
  size_t emitted = 0;
};

PreTokenizer::PreTokenizer(const std::vector<PreTokenizerStep>& steps) {
  for (const PreTokenizerStep& step : steps) {
    steps_.push_back({step, std::nullopt});
    if (step.kind == PreTokenizerStep::Kind::kSplit) steps_.back().regex.emplace(step.pattern);
  }
}

void PreTokenizer::split(std::string_view text, bool at_start, const Sink& sink) const {
  Job job{sink, text.size()};
  apply(0, text, at_start, job);
}

void PreTokenizer::apply(size_t index, std::string_view piece, bool at_start, Job& job) const {
  using enum PreTokenizerStep::Kind;
  if (piece.empty()) return;
  check_growth(job.text_size, job.emitted + piece.size());
  if (index == steps_.size()) {
    job.emitted += piece.size();
    job.sink(piece);
    return;
  }
  const Step& step = steps_[index];
  const auto pass_on = [&](std::string_view text) { apply(index + 1, text, at_start, job); };
  switch (step.kind) {
    case kSplit:
      for (const Span span : split_at(piece, step.regex.value(), step)) {
        apply(index + 1, span.of(piece), at_start && span.begin == 0, job);
      }
      break;
    case kReplaceSpaces: pass_on(replace_spaces(piece, step.content, job.text_size)); break;
    case kPrefixEach:
    case kPrefixFirst:
      if ((step.kind == kPrefixEach || at_start) && !piece.starts_with(step.content)) {
        pass_on(std::string(step.content).append(piece));
      } else {
        pass_on(piece);
      }
      break;
    case kByteLevel: pass_on(to_byte_level(piece)); break;
    case kCount: INGOT_ASSERT(false);
  }
}

}  // namespace ingot
