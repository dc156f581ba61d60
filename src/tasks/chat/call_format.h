// The ways in which models write a call to a tool.
#pragma once

#include <optional>

#include "tasks/chat/tools.h"

namespace ingot {

enum class CallFormat : uint8_t {
  kBareJson,          // {"name": N, "parameters": {...}} as the whole answer
  kTaggedJson,        // <tool_call>{"name": N, "arguments": {...}}</tool_call>
  kTaggedParameters,  // <tool_call><function=N><parameter=K>V</parameter></function></tool_call>
};

// The calls in `text`, which is a whole answer of bare JSON or else lies between a call's tags. There are
// none if any of it is malformed or names another tool.
std::vector<ToolCall> parse_calls(CallFormat format, std::string_view text, const ToolChoice& choice);

// Whether `text`, from the start of a call, ends within a value, where a closing tag is mere text.
bool ends_inside_value(CallFormat format, std::string_view text);

}  // namespace ingot
