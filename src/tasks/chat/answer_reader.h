#pragma once

#include "tasks/chat/call_format.h"
#include "text/stop_strings.h"
#include "text/tokenizer.h"

namespace ingot {

// Its texts are valid UTF-8, and its calls are whole.
struct AnswerPiece {
  std::string reasoning;
  std::string content;
  std::vector<ToolCall> tool_calls;
};

// What to expect of the answers to one prompt.
struct AnswerForm {
  bool starts_in_reasoning = false;  // the prompt has opened it
  ToolChoice choice;
  CallFormat call_format = CallFormat::kTaggedJson;
  StopStrings stops;  // they end the content, and mean nothing in reasoning or in a call
};

// Sorts an answer's tokens into reasoning, content and calls as they come. The tokenizer outlives it.
class AnswerReader {
 public:
  AnswerReader(const Tokenizer& tokenizer, std::shared_ptr<const AnswerForm> form);
  // For an answer that is all content. Without a tokenizer it has no text.
  AnswerReader(const Tokenizer* tokenizer, std::vector<std::string> stops);

  // What is now certain. Text that may begin a marker or a stop string is held back.
  AnswerPiece push(Token token);
  // Whatever is still held back.
  AnswerPiece finish();
  // The answer is over: a stop string came, or the one call that it may make.
  bool stopped() const { return stops_.stopped() || has_made_only_call_; }

 private:
  enum class Part : uint8_t { kOpening, kReasoning, kAfterReasoning, kContent, kTaggedCall, kBareCall };

  AnswerPiece read(bool last);
  // Each takes what it can of `unread_`, and returns true if another part has begun.
  bool read_opening(bool last);
  bool read_reasoning(bool last);
  bool read_after_reasoning(bool last);
  bool read_content(bool last);
  bool read_tagged_call(bool last);
  bool read_bare_call(bool last);

  bool expects_calls(bool bare) const;
  bool enter(Part part);
  std::string take(size_t length);
  void drop_leading_space();
  // The first `length` bytes become calls if `body` holds any, and content otherwise.
  void settle_call(std::string_view body, size_t length);

  const Tokenizer* tokenizer_;
  std::shared_ptr<const AnswerForm> form_;  // null if all is content
  std::optional<Detokenizer> detokenizer_;
  StopStrings stops_;
  Part part_ = Part::kContent;
  std::string unread_;
  size_t searched_ = 0;  // of `unread_`, for a call's end
  AnswerPiece piece_;
  bool has_reasoned_ = false;
  bool has_content_ = false;
  bool follows_call_ = false;
  bool has_made_only_call_ = false;
};

}  // namespace ingot
