#include "cli/chat/chat_history.h"

#include <algorithm>
#include <ranges>

#include "base/notice.h"

namespace ingot::cli {
namespace {

void append_question(ChatRequest& request, const Question& question) {
  Json::Array parts(question.clips.size(), Json::Object{{"type", "audio"}});
  parts.insert(parts.end(), question.images.size(), Json::Object{{"type", "image"}});
  parts.emplace_back(Json::Object{{"type", "text"}, {"text", question.text}});
  request.messages.emplace_back(Json::Object{{"role", "user"}, {"content", std::move(parts)}});
  request.clips.insert(request.clips.end(), question.clips.begin(), question.clips.end());
  request.images.insert(request.images.end(), question.images.begin(), question.images.end());
}

}  // namespace

ChatHistory::ChatHistory(const LanguageModel& model, std::optional<std::string> system, int64_t context)
    : assistant_(model),
      system_(std::move(system)),
      context_(context),
      context_limit_(model.context_limit()) {}

PreparedChat ChatHistory::prepare(const Question& question, const ChatRequest& settings,
                                  int64_t answer_tokens) {
  const auto room = [&](const PreparedChat& chat) { return context_ - std::ssize(chat.prompt.tokens); };
  PreparedChat chat = prepare_from(0, question, settings);
  if (room(chat) >= answer_tokens) return chat;
  if (const PreparedChat alone = prepare_from(turns_.size(), question, settings); room(alone) <= 0) {
    refuse("this message makes a prompt of {} tokens on its own, and the context holds {}. Shorten it{}",
           alone.prompt.tokens.size(), context_, context_ < context_limit_ ? ", or raise --context" : "");
  }
  // What remains must be computed again, so make room for more than this one turn.
  const auto candidates = std::views::iota(size_t{0}, turns_.size());
  const auto is_too_few = [&](size_t turns) {
    return room(prepare_from(turns, question, settings)) < 2 * answer_tokens;
  };
  const auto dropped =
      static_cast<size_t>(std::ranges::partition_point(candidates, is_too_few) - candidates.begin());
  chat = prepare_from(dropped, question, settings);
  if (dropped > 0) {
    notice("The context of {} tokens is full, so the oldest {} dropped.", context_,
           dropped == 1 ? "turn is" : str("{} turns are", dropped));
  }
  turns_.erase(turns_.begin(), turns_.begin() + static_cast<ptrdiff_t>(dropped));
  return chat;
}

PreparedChat ChatHistory::prepare_from(size_t first_turn, const Question& question,
                                       ChatRequest request) const {
  if (system_) request.messages.emplace_back(Json::Object{{"role", "system"}, {"content", *system_}});
  for (const auto& [asked, answer] : std::span(turns_).subspan(first_turn)) {
    append_question(request, asked);
    Json message = Json::Object{{"role", "assistant"}, {"content", answer.content}};
    if (!answer.reasoning.empty()) message.set("reasoning_content", answer.reasoning);
    request.messages.push_back(std::move(message));
  }
  append_question(request, question);
  return assistant_.prepare(request);
}

}  // namespace ingot::cli
