#include "tasks/chat/answer_reader.h"

#include <utility>

#include "base/strings.h"
#include "text/markers.h"

namespace ingot {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

std::string_view without_leading_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kSpace), text.size()));
}

// Where the white space before `end` begins.
size_t before_space(std::string_view text, size_t end) {
  return text.substr(0, end).find_last_not_of(kSpace) + 1;
}

// Whether more text is needed to tell if `text` starts with `marker`.
bool may_become(std::string_view text, std::string_view marker) {
  return text.size() < marker.size() && marker.starts_with(text);
}

}  // namespace

AnswerReader::AnswerReader(const Tokenizer& tokenizer, std::shared_ptr<const AnswerForm> form)
    : tokenizer_(&tokenizer),
      form_(std::move(form)),
      detokenizer_(std::in_place, tokenizer, /*skip_special=*/false),
      stops_(form_->stops),
      part_(form_->starts_in_reasoning ? Part::kReasoning : Part::kOpening) {}

AnswerReader::AnswerReader(const Tokenizer* tokenizer, std::vector<std::string> stops)
    : tokenizer_(tokenizer), stops_(std::move(stops)) {
  if (tokenizer != nullptr) detokenizer_.emplace(*tokenizer);
}

AnswerPiece AnswerReader::push(Token token) {
  if (!detokenizer_) return {};
  if (form_ && tokenizer_->is_special(token) && !marker::is_marker(tokenizer_->token_bytes(token))) return {};
  unread_ += detokenizer_->push(token);
  return read(false);
}

AnswerPiece AnswerReader::finish() {
  if (detokenizer_) unread_ += detokenizer_->finish();
  return read(true);
}

AnswerPiece AnswerReader::read(bool last) {
  // In the order of Part.
  static constexpr std::array kReaders = {&AnswerReader::read_opening,         &AnswerReader::read_reasoning,
                                          &AnswerReader::read_after_reasoning, &AnswerReader::read_content,
                                          &AnswerReader::read_tagged_call,     &AnswerReader::read_bare_call};
  while (!stopped() && (this->*kReaders[static_cast<size_t>(part_)])(last)) {
  }
  if (last) piece_.content += stops_.pass("", true);
  return std::exchange(piece_, {});
}

bool AnswerReader::read_opening(bool last) {
  const std::string_view text = without_leading_space(unread_);
  if (!last && may_become(text, marker::kReasoning)) return false;
  if (!text.starts_with(marker::kReasoning))
    return enter(expects_calls(true) ? Part::kBareCall : Part::kContent);
  drop_leading_space();
  take(marker::kReasoning.size());
  return enter(Part::kReasoning);
}

bool AnswerReader::read_reasoning(bool last) {
  if (!has_reasoned_) drop_leading_space();
  const size_t end = unread_.find(marker::kReasoningEnd);
  const size_t certain = end != kNowhere || last ? end : partial_match(unread_, marker::kReasoningEnd);
  piece_.reasoning += take(before_space(unread_, certain));
  has_reasoned_ |= !piece_.reasoning.empty();
  if (end == kNowhere) return false;
  drop_leading_space();
  take(marker::kReasoningEnd.size());
  return enter(Part::kAfterReasoning);
}

bool AnswerReader::read_after_reasoning(bool /*last*/) {
  drop_leading_space();
  return !unread_.empty() && enter(expects_calls(true) ? Part::kBareCall : Part::kContent);
}

bool AnswerReader::read_content(bool last) {
  size_t call = kNowhere;
  size_t certain = unread_.size();
  if (expects_calls(false)) {
    if (follows_call_ && (!has_content_ || (last && trim(unread_).empty()))) drop_leading_space();
    call = unread_.find(marker::kCall);
    // The space before a call belongs to it.
    if (call != kNowhere || !last)
      certain = before_space(unread_, call != kNowhere ? call : partial_match(unread_, marker::kCall));
  }
  const std::string text = take(certain);
  if (!text.empty()) {
    has_content_ = true;
    follows_call_ = false;
  }
  piece_.content += stops_.pass(text, false);
  return call != kNowhere && enter(Part::kTaggedCall);
}

bool AnswerReader::read_tagged_call(bool last) {
  const std::string_view text = unread_;
  const size_t start = text.find(marker::kCall) + marker::kCall.size();
  for (size_t end = 0; (end = text.find(marker::kCallEnd, searched_)) != kNowhere;) {
    searched_ = end + marker::kCallEnd.size();
    const std::string_view body = text.substr(start, end - start);
    if (ends_inside_value(form_->call_format, body)) continue;
    settle_call(body, std::exchange(searched_, 0));
    return enter(Part::kContent);
  }
  // Models often end the answer in place of the closing tag.
  if (last) settle_call(text.substr(start), text.size());
  return last && enter(Part::kContent);
}

bool AnswerReader::read_bare_call(bool last) {
  const std::string_view text = without_leading_space(unread_);
  if (!last && may_become(text, marker::kBareCall)) return false;
  if (text.starts_with('{') || text.starts_with(marker::kBareCall)) {
    if (!last) return false;
    settle_call(text, unread_.size());
  }
  return enter(Part::kContent);
}

bool AnswerReader::expects_calls(bool bare) const {
  return form_ && !form_->choice.tools.empty() && (form_->call_format == CallFormat::kBareJson) == bare;
}

bool AnswerReader::enter(Part part) {
  part_ = part;
  return true;
}

std::string AnswerReader::take(size_t length) {
  std::string taken = unread_.substr(0, length);
  unread_.erase(0, length);
  return taken;
}

void AnswerReader::drop_leading_space() { unread_.erase(0, unread_.find_first_not_of(kSpace)); }

void AnswerReader::settle_call(std::string_view body, size_t length) {
  std::vector<ToolCall> calls = parse_calls(form_->call_format, body, form_->choice);
  const std::string text = take(length);
  follows_call_ = !calls.empty();
  if (calls.empty()) {
    has_content_ = true;
    piece_.content += stops_.pass(text, false);
    return;
  }
  has_made_only_call_ = !form_->choice.parallel;
  if (has_made_only_call_) calls.resize(1);
  piece_.tool_calls.insert(piece_.tool_calls.end(), calls.begin(), calls.end());
}

}  // namespace ingot
