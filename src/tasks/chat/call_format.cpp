#include "tasks/chat/call_format.h"

#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "text/grammar/schema.h"
#include "text/markers.h"

namespace ingot {
namespace {

std::optional<Json> try_parse(std::string_view text) {
  try {
    return Json::parse(text, "a call");
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// Follows JSON text as far as its strings and brackets go.
struct JsonScan {
  int depth = 0;
  bool in_string = false;
  bool escaped = false;

  void take(char c) {
    if (std::exchange(escaped, false)) return;
    if (c == '"') in_string = !in_string;
    if (in_string) {
      escaped = c == '\\';
    } else if (c == '{' || c == '}') {
      depth += c == '{' ? 1 : -1;
    }
  }
};

// Skips white space, and then `prefix` if it is there.
bool skip(std::string_view& text, std::string_view prefix) {
  text = trim(text);
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<std::string_view> take_until(std::string_view& text, std::string_view end) {
  const size_t at = text.find(end);
  if (at == kNowhere) return std::nullopt;
  return std::exchange(text, text.substr(at + end.size())).substr(0, at);
}

std::optional<ToolCall> take_json_call(std::string_view& text, const ToolChoice& choice) {
  JsonScan scan;
  size_t length = 0;
  do {
    scan.take(text[length++]);
  } while (length < text.size() && scan.depth > 0);
  const Json call = try_parse(text.substr(0, length)).value_or(Json());
  text.remove_prefix(length);
  const Tool* tool = call["name"].is_string() ? choice.find(call["name"].as_string("name")) : nullptr;
  if (tool == nullptr) return std::nullopt;
  Json arguments = call[call["arguments"].is_null() ? "parameters" : "arguments"];
  if (arguments.is_string()) arguments = try_parse(arguments.as_string("arguments")).value_or(Json());
  if (call.as_object("a call").size() == 1) arguments = Json::Object{};
  if (!arguments.is_object()) return std::nullopt;
  return ToolCall{tool->name, arguments.dump()};
}

// A string is written without quotes, so only the schema tells 7 from "7".
std::optional<Json> typed_value(std::string_view text, const Tool& tool, std::string_view name) {
  if (text.starts_with('\n')) text.remove_prefix(1);
  if (text.ends_with('\n')) text.remove_suffix(1);
  const grammar::SchemaSearch search(tool.parameters);
  const grammar::Types types = search.possible_types(search.dereference(tool.parameters)["properties"][name]);
  // Templates print these as Python does.
  const std::string_view word = trim(text);
  std::optional<Json> value = word == "True" || word == "False" ? Json(word == "True")
                              : word == "None"                  ? Json()
                                                                : try_parse(text);
  if ((types & grammar::kString) == 0) return value;
  if (value && !value->is_string() && (types & grammar::type_of(*value)) != 0) return value;
  return Json(text);
}

std::optional<ToolCall> take_tagged_call(std::string_view& text, const ToolChoice& choice) {
  if (!skip(text, marker::kFunction)) return std::nullopt;
  const Tool* tool = choice.find(take_until(text, ">").value_or(""));
  if (tool == nullptr) return std::nullopt;
  Json arguments = Json::Object{};
  while (skip(text, marker::kParameter)) {
    const auto name = take_until(text, ">");
    const auto written = take_until(text, marker::kParameterEnd);
    std::optional<Json> value = name && written ? typed_value(*written, *tool, *name) : std::nullopt;
    if (!name || !value) return std::nullopt;
    arguments.set(*name, std::move(*value));
  }
  if (!skip(text, marker::kFunctionEnd)) return std::nullopt;
  return ToolCall{tool->name, arguments.dump()};
}

}  // namespace

std::vector<ToolCall> parse_calls(CallFormat format, std::string_view text, const ToolChoice& choice) {
  std::vector<ToolCall> calls;
  skip(text, marker::kBareCall);
  while (!(text = trim(text)).empty()) {
    std::optional<ToolCall> call = format == CallFormat::kTaggedParameters ? take_tagged_call(text, choice)
                                                                           : take_json_call(text, choice);
    if (!call) return {};
    calls.push_back(std::move(*call));
    skip(text, ";");
  }
  return calls;
}

bool ends_inside_value(CallFormat format, std::string_view text) {
  if (format == CallFormat::kTaggedParameters) {
    const size_t opened = text.rfind(marker::kParameter);
    return opened != kNowhere && text.find(marker::kParameterEnd, opened) == kNowhere;
  }
  JsonScan scan;
  for (const char c : text) scan.take(c);
  return scan.in_string;
}

}  // namespace ingot
