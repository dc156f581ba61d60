// POST /v1/messages and /v1/messages/count_tokens
#include "server/anthropic/message_speller.h"
#include "server/generation/chat_call.h"
#include "server/models/prompt_limits.h"

namespace ingot::server {
namespace {

// The budgets of thinking up to which the effort counts as low, and as medium.
constexpr int64_t kLowBudget = 2048, kMediumBudget = 10'000;
// Claude Code puts this note for Anthropic's own servers first. It differs each time, so no prompt would be
// reused.
constexpr std::string_view kBillingNote = "x-anthropic-billing-header:";

// Blocks of text are paragraphs.
void add_paragraph(Json::Array& parts, const std::string& text) {
  const bool follows_text = !parts.empty() && parts.back()["text"].is_string();
  if (!text.empty()) parts.push_back(text_part(follows_text ? "\n\n" + text : text));
}

void add_block(ChatCall& chat, const JsonText& block, Json::Array& parts) {
  const std::string type = chat.parse_text(block["type"], "a block's type");
  if (type == "text") {
    const std::string text = chat.parse_text(block["text"], "a block's text");
    if (!text.starts_with(kBillingNote) || !parts.empty()) add_paragraph(parts, text);
  } else if (type == "image") {
    const JsonText source = block["source"];
    parts.push_back(source["type"].spells("url") ? chat.attach_image(source["url"])
                                                 : chat.attach_base64_image(source["data"]));
  } else if (type == "document" && block["source"]["type"].spells("text")) {
    for (const JsonText& text : {block["title"], block["context"], block["source"]["data"]})
      add_paragraph(parts, chat.parse_text(text, "a document's text"));
  } else if (type == "tool_reference") {
    add_paragraph(parts, chat.parse_text(block["tool_name"], "tool_name"));
  } else {
    refuse_parameter("messages", "a block of the type {:.60} is not supported here. Send text or images",
                     type);
  }
}

Json::Array parts_in(ChatCall& chat, const JsonText& content, Json::Array parts = {}) {
  if (!content.is_array()) add_paragraph(parts, chat.parse_text(content, "content"));
  content.for_each_item([&](const JsonText& block) {
    if (!block["type"].spells("tool_result")) add_block(chat, block, parts);
  });
  return parts;
}

// Results of tools become messages of their own, before whatever else the user says.
void read_user_turn(ChatCall& chat, const std::string& role, std::span<const JsonText> contents) {
  Json::Array& messages = chat.request.messages;
  const size_t before = messages.size();
  const auto read_result = [&](const JsonText& block) {
    if (!block["type"].spells("tool_result")) return;
    const Json::Array start(block["is_error"].text() == "true" ? 1 : 0, text_part("The tool failed:"));
    messages.emplace_back(Json::Object{{"role", "tool"},
                                       {"tool_call_id", chat.parse_text(block["tool_use_id"], "tool_use_id")},
                                       {"content", parts_in(chat, block["content"], start)}});
  };
  for (const JsonText& content : contents) content.for_each_item(read_result);
  Json::Array parts;
  for (const JsonText& content : contents) parts = parts_in(chat, content, std::move(parts));
  if (!parts.empty() || messages.size() == before)
    messages.emplace_back(Json::Object{{"role", role}, {"content", std::move(parts)}});
}

void read_assistant_turn(ChatCall& chat, std::span<const JsonText> contents) {
  Json::Array parts, calls;
  std::string thinking;
  const auto read_block = [&](const JsonText& block) {
    const JsonText type = block["type"];
    if (type.spells("thinking")) {
      thinking += chat.parse_text(block["thinking"], "thinking");
    } else if (type.spells("tool_use")) {
      calls.push_back(function_call(chat.parse_text(block["id"], "a call's id"),
                                    chat.parse_text(block["name"], "a call's name"),
                                    chat.parse(block["input"])));
    } else if (!type.spells("redacted_thinking")) {
      add_block(chat, block, parts);
    }
  };
  for (const JsonText& content : contents) {
    if (!content.is_array()) parts = parts_in(chat, content, std::move(parts));
    content.for_each_item(read_block);
  }
  Json& message = chat.request.messages.emplace_back(
      Json::Object{{"role", "assistant"}, {"content", std::move(parts)}, {"tool_calls", std::move(calls)}});
  if (!thinking.empty()) message.set("reasoning_content", thinking);
}

void read_turns(ChatCall& chat) {
  ChatRequest& request = chat.request;
  const JsonText turns = chat.conversation(), system = chat.parameters.unparsed("system");
  if (!system.is_null() && !system.is_string() && !system.is_array())
    refuse_parameter("system", "expected a text or a list of blocks");
  check_size(chat.text(), {.values = system.size().values}, "system");
  if (Json::Array parts = parts_in(chat, system); !parts.empty())
    request.messages.emplace_back(Json::Object{{"role", "system"}, {"content", std::move(parts)}});
  if (!turns.is_array() || turns.size().values == 1)
    refuse_parameter("messages", "expected a list of at least one message");
  // Messages of one role in a row are one turn.
  std::vector<std::pair<std::string, std::vector<JsonText>>> runs;
  turns.for_each_item([&](const JsonText& turn) {
    const std::string role = chat.parse_text(turn["role"], "role");
    if (role != "user" && role != "assistant" && role != "system")
      refuse_parameter("messages", "the role '{:.40}' is unknown. Use user or assistant", role);
    if (runs.empty() || runs.back().first != role) runs.emplace_back().first = role;
    runs.back().second.push_back(turn["content"]);
  });
  for (const auto& [role, contents] : runs)
    role == "assistant" ? read_assistant_turn(chat, contents) : read_user_turn(chat, role, contents);
  const Json& last = request.messages.back();
  request.continues_final_message =
      last["role"] == Json("assistant") && last["tool_calls"] == Json(Json::Array{});
}

void read_message_tools(ChatCall& chat) {
  ChatRequest& request = chat.request;
  if (const Json given = chat.parse_parameter("tools"); !given.is_null()) {
    if (!given.is_array()) refuse_parameter("tools", "expected a list");
    Json::Array tools;
    Json hosted;
    for (const Json& tool : given.as_array("tools")) {
      if (tool["type"].is_null() || tool["type"] == Json("custom")) {
        tools.push_back(
            function_tool(tool["name"], tool["description"], tool["input_schema"], tool["strict"]));
      } else {
        hosted = tool["type"];
      }
    }
    check_hosted_tools(tools.size(), hosted);
    request.tools = std::move(tools);
  }
  Parameters choice = chat.parameters.section("tool_choice");
  choice.allow_only("type", {"auto", "any", "tool", "none"});
  const std::string type = choice.text("type").value_or("auto");
  request.tool_choice = type == "tool" ? function_tool(choice.json("name"), {}, {}, {}) : Json(type);
  request.parallel_tool_calls = !choice.flag("disable_parallel_tool_use").value_or(false);
}

// Returns whether thinking is to be shown.
bool read_message_request(ChatCall& chat) {
  read_turns(chat);
  read_message_tools(chat);
  Parameters output = chat.parameters.section("output_config"),
             thinking = chat.parameters.section("thinking");
  for (const Json& format : {chat.parameters.json("output_format"), output.json("format")}) {
    if (!format.is_null()) chat.request.response_format = schema_format(format["schema"]);
  }
  std::string& effort = chat.request.reasoning_effort;
  const std::optional<std::string> type = thinking.text("type");
  if (type) effort = "medium";
  if (const std::optional<int64_t> budget = thinking.integer("budget_tokens", 0, INT64_MAX))
    effort = *budget <= kLowBudget ? "low" : *budget <= kMediumBudget ? "medium" : "high";
  effort = type == "disabled" ? "none" : output.text("effort").value_or(effort);
  return type != "disabled";
}

}  // namespace

HttpResponse create_message(const ApiCall& call) {
  std::optional<ChatCall> chat(std::in_place, call, "messages",
                               SettingNames{{"max_tokens"}, "stop_sequences"});
  std::unique_ptr<Speller> speller =
      message_speller(chat->model_id(), chat->settings.stream, read_message_request(*chat));
  Work work = chat->prepare();
  chat.reset();
  return run_answers(call, std::move(work), std::move(speller));
}

HttpResponse count_message_tokens(const ApiCall& call) {
  ChatCall chat(call, "messages", {});
  read_message_request(chat);
  return {.body = Json(Json::Object{{"input_tokens", chat.prompt().size()}}).dump()};
}

}  // namespace ingot::server
