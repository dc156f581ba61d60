#include "tasks/chat/template_traits.h"

#include "base/error.h"
#include "text/markers.h"

namespace ingot {
namespace {

constexpr std::string_view kTrial = R"({
  "tools": [{"type": "function", "function": {"name": "trial_function", "description": "A trial.", "parameters": {
    "type": "object", "properties": {"trial_key": {"type": "string", "description": "A key."}},
    "required": ["trial_key"]}}}],
  "question": {"role": "user", "content": "A question."},
  "thought": {"role": "assistant", "content": "An answer.", "reasoning_content": "A thought."},
  "call": {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "id": "trial0001",
    "function": {"name": "trial_function", "arguments": {"trial_key": "trial_value"}}}]},
  "result": {"role": "tool", "tool_call_id": "trial0001", "content": "A result."}})";

// The prompt without its white space, or nothing if the template refuses.
std::string render(const LanguageModel& model, Json::Array messages, const Json& tools) {
  try {
    const std::vector<Token> prompt = model.chat_prompt(std::move(messages), Json::Object{{"tools", tools}});
    std::string text = model.tokenizer().decode(prompt, /*skip_special=*/false);
    std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
    return text;
  } catch (const InputError&) {
    return {};
  }
}

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::optional<CallFormat> format_of(std::string_view text) {
  if (holds(text, "<tool_call><function=trial_function><parameter=trial_key>trial_value</parameter>"))
    return CallFormat::kTaggedParameters;
  if (holds(text, R"(<tool_call>{"name":"trial_function","arguments":{"trial_key":"trial_value"}})"))
    return CallFormat::kTaggedJson;
  if (holds(text, R"({"name":"trial_function","parameters":{"trial_key":"trial_value"}})"))
    return CallFormat::kBareJson;
  return std::nullopt;
}

}  // namespace

TemplateTraits TemplateTraits::of(const LanguageModel& model) {
  if (!model.has_tokenizer()) return {};
  const Json trial = Json::parse(kTrial, "the trial conversation");
  const Json& question = trial["question"];
  const std::string calling = render(model, {question, trial["call"], trial["result"]}, trial["tools"]);
  return {.lists_tools = holds(render(model, Json::Array{question}, trial["tools"]), "trial_function"),
          .writes_calls = holds(calling, "trial_value"),
          .call_format = format_of(calling),
          .reasons = model.tokenizer().find(marker::kReasoningEnd) ||
                     holds(render(model, {question, trial["thought"]}, {}), marker::kReasoningEnd)};
}

}  // namespace ingot
