#include "tasks/chat/assistant.h"

#include <mutex>

#include "base/error.h"
#include "base/strings.h"
#include "tasks/chat/answer_grammar.h"
#include "tasks/chat/messages.h"
#include "tasks/image_prompts.h"
#include "text/grammar/constraint.h"
#include "text/markers.h"

namespace ingot {
namespace {

// Enough to spell a marker and the space after it a byte at a time.
constexpr size_t kPromptEndTokens = 16;

Json template_variables(const ChatRequest& request, const ToolChoice& choice) {
  Json variables = request.template_variables;
  if (!variables.is_null()) {
    for (const auto& [name, value] : variables.as_object("the template's variables")) {
      if (name == "messages" || name == "tools")
        refuse("the template's variables: {} is part of the request itself. Give it there", name);
    }
  }
  if (!choice.tools.empty()) variables.set("tools", request.tools);
  return variables;
}

void check_audio(const LanguageModel& model, const Json::Array& messages) {
  const auto holds_audio = [](const Json& message) {
    const auto is_audio = [](const Json& part) { return part["type"] == Json("audio"); };
    return message["content"].is_array() &&
           std::ranges::any_of(message["content"].as_array("content"), is_audio);
  };
  if (!model.takes_audio() && std::ranges::any_of(messages, holds_audio))
    refuse("{} takes only text. Leave the audio out, or use a model that takes audio", model.name());
}

}  // namespace

// Most conversations never need it.
struct Assistant::LazyTrie {
  std::once_flag built;
  std::shared_ptr<const grammar::TokenTrie> trie;
};

std::unique_ptr<TokenConstraint> PreparedChat::new_constraint() const {
  return grammar_ ? std::make_unique<grammar::GrammarConstraint>(grammar_, trie_) : nullptr;
}

Assistant::Assistant(const LanguageModel& model)
    : model_(&model), traits_(TemplateTraits::of(model)), trie_(std::make_shared<LazyTrie>()) {}

PreparedChat Assistant::prepare(const ChatRequest& request) const {
  Json::Array messages = template_messages(request.messages);
  AnswerForm form{.choice = ToolChoice::read(request.tools, request.tool_choice, request.parallel_tool_calls),
                  .call_format = traits_.call_format.value_or(CallFormat::kTaggedJson),
                  .stops = StopStrings(request.stops)};
  check_audio(*model_, messages);
  if (model_->has_chat_template()) check_tool_support(messages, form.choice);
  std::vector<Picture> pictures;
  pictures.reserve(request.images.size());
  for (const auto& [image, coarse] : request.images)
    pictures.push_back(model_->required_vision().picture(image, coarse));
  const std::vector<Token> tokens =
      model_->chat_prompt(std::move(messages), template_variables(request, form.choice), pictures);

  PreparedChat chat;
  chat.prompt = pictures.empty() ? model_->with_audio(tokens, request.clips)
                                 : with_tiles(tokens, model_->vision()->task(), std::move(pictures));
  chat.tokenizer_ = &model_->tokenizer();
  const std::string ending = chat.tokenizer_->decode(
      std::span(tokens).last(std::min(tokens.size(), kPromptEndTokens)), /*skip_special=*/false);
  form.starts_in_reasoning = trim(ending).ends_with(marker::kReasoning);
  const bool may_open_reasoning = traits_.reasons && !trim(ending).ends_with(marker::kReasoningEnd);
  chat.grammar_ = answer_grammar(form, request.response_format, may_open_reasoning);
  if (chat.grammar_) chat.trie_ = trie();
  chat.form_ = std::make_shared<const AnswerForm>(std::move(form));
  return chat;
}

void Assistant::check_tool_support(const Json::Array& messages, const ToolChoice& choice) const {
  if (!choice.tools.empty() && !traits_.lists_tools) {
    refuse("tools: the chat template of {} ignores them. Leave them out, or use a model made for tools",
           model_->name());
  }
  if (!choice.tools.empty() && !traits_.call_format) {
    refuse(
        "tools: {} writes calls in neither Llama's format nor Qwen's. Leave them out, or use another model",
        model_->name());
  }
  const auto holds_calls = [](const Json& message) { return !message["tool_calls"].is_null(); };
  if (!traits_.writes_calls && std::ranges::any_of(messages, holds_calls)) {
    refuse(
        "messages: the chat template of {} ignores tool_calls. Leave them out, or use a model made for tools",
        model_->name());
  }
}

std::shared_ptr<const grammar::TokenTrie> Assistant::trie() const {
  std::call_once(trie_->built, [&] {
    trie_->trie = std::make_shared<const grammar::TokenTrie>(model_->tokenizer(), model_->stop_tokens(),
                                                             marker::is_marker);
  });
  return trie_->trie;
}

}  // namespace ingot
