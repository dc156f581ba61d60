#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::jinja {

struct Lexeme {
  enum class Kind : uint8_t { kText, kName, kString, kInteger, kFloat, kSymbol, kEnd };
  Kind kind = Kind::kEnd;
  std::string text;  // a string's is unescaped; the symbols include {{, }}, {% and %}
  int line = 0;
};

// Applies white-space control, with trim_blocks and lstrip_blocks on. The last lexeme is kEnd.
// `line` follows the work, so that the caller can place an error.
std::vector<Lexeme> lex(std::string_view source, int& line);

}  // namespace ingot::jinja
