// The strings by which an answer sets its reasoning and its calls apart.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace ingot::marker {

inline constexpr std::string_view kReasoning = "<think>";
inline constexpr std::string_view kReasoningEnd = "</think>";
inline constexpr std::string_view kCall = "<tool_call>";
inline constexpr std::string_view kCallEnd = "</tool_call>";
inline constexpr std::string_view kBareCall = "<|python_tag|>";
inline constexpr std::string_view kFunction = "<function=";
inline constexpr std::string_view kFunctionEnd = "</function>";
inline constexpr std::string_view kParameter = "<parameter=";
inline constexpr std::string_view kParameterEnd = "</parameter>";

// A special token adds nothing to an answer's text, unless it is spelt like one of these.
inline constexpr std::array kTokens = {kReasoning, kReasoningEnd, kCall, kCallEnd, kBareCall};

inline bool is_marker(std::string_view spelling) {
  return std::ranges::find(kTokens, spelling) != kTokens.end();
}

}  // namespace ingot::marker
