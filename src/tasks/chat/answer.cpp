#include "tasks/chat/answer.h"

namespace ingot {

AnswerReader plain_reader(const LanguageModel& model, std::vector<std::string> stops) {
  const Tokenizer* tokenizer = model.has_tokenizer() || !stops.empty() ? &model.tokenizer() : nullptr;
  return {tokenizer, std::move(stops)};
}

void Answer::read(std::chrono::milliseconds patience, const Handler& handle) {
  const auto [tokens, outcome] = reply_.wait(patience);
  for (const ReplyToken& token : tokens) {
    if (reader_.stopped()) break;
    ++tokens_;
    handle(reader_.push(token.token), &token);
  }
  if (reader_.stopped()) reply_.cancel();
  if (!outcome) return;
  if (outcome->error) std::rethrow_exception(outcome->error);
  const AnswerPiece last = reader_.finish();
  outcome_ = outcome;
  if (reader_.stopped()) outcome_->finish = Finish::kCaller;
  handle(last, nullptr);
}

}  // namespace ingot
