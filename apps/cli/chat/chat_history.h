#pragma once

#include "model/model.h"

namespace ingot::cli {

struct Question {
  std::string text;
  std::vector<Samples> clips;
  std::vector<ChatImage> images;
};

// The turns of a conversation, as far as they fit the context.
class ChatHistory {
 public:
  // The model outlives it.
  ChatHistory(const LanguageModel& model, std::optional<std::string> system, int64_t context);

  // Drops the oldest turns, with a notice, if fewer than `answer_tokens` would be left. Refuses a question
  // that cannot fit on its own, and then drops nothing. `settings` has no messages.
  PreparedChat prepare(const Question& question, const ChatRequest& settings, int64_t answer_tokens);
  void add(Question question, AnswerPiece answer) {
    turns_.emplace_back(std::move(question), std::move(answer));
  }
  void clear() { turns_.clear(); }

 private:
  PreparedChat prepare_from(size_t first_turn, const Question& question, ChatRequest request) const;

  Assistant assistant_;
  std::optional<std::string> system_;
  int64_t context_;
  int64_t context_limit_;
  std::vector<std::pair<Question, AnswerPiece>> turns_;
};

}  // namespace ingot::cli
