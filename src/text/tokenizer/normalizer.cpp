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

}  // namespace

Normalizer::Normalizer(const std::vector<NormalizerStep>& steps) {
  for (const NormalizerStep& step : steps) {
    steps_.push_back({step, std::nullopt});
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
      case kUnsupported:
        refuse(
            "this tokenizer's normalizer ({:.40}) is not supported, so it can only decode. Give ids with "
            "--tokens",
            step.content);
      case kCount: INGOT_ASSERT(false);
    }
  }
  return result;
}

}  // namespace ingot
