#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/strings.h"
#include "text/jinja/methods.h"
#include "text/unicode.h"

namespace ingot::jinja {
namespace {

// So that comparing two names counts as one step.
constexpr size_t kMaxName = 256;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_character(char c) { return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

// Jinja reads every kind of line end as \n, and drops the last.
std::string normalize_lines(std::string_view source) {
  std::string text;
  for (size_t at = 0; at < source.size(); ++at) {
    if (!source.substr(at).starts_with("\r\n")) text += source[at] == '\r' ? '\n' : source[at];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

// The length of `{% name` and the white space after it at the start of `text`, or 0.
size_t tag_length(std::string_view text, std::string_view name) {
  if (!text.starts_with("{%")) return 0;
  std::string_view rest = text.substr(text.starts_with("{%-") || text.starts_with("{%+") ? 3 : 2);
  rest = unicode::strip_left(rest, is_python_space);
  if (!rest.starts_with(name)) return 0;
  rest = unicode::strip_left(rest.substr(name.size()), is_python_space);
  const bool ends = rest.starts_with("%}") || rest.starts_with("-%}") || rest.starts_with("+%}");
  return ends ? text.size() - rest.size() : 0;
}

class Lexer {
  using enum Lexeme::Kind;

 public:
  Lexer(std::string_view source, int& line) : source_(normalize_lines(source)), rest_(source_), line_(line) {}

  std::vector<Lexeme> run() && {
    while (!rest_.empty()) {
      text_until(next_opening());
      if (rest_.starts_with("{#")) {
        comment();
      } else if (tag_length(rest_, "raw") > 0) {
        raw();
      } else if (!rest_.empty()) {
        tag();
      }
    }
    emit(kEnd, "");
    return std::move(lexemes_);
  }

 private:
  void emit(Lexeme::Kind kind, std::string_view text) {
    if (kind == kName && text.size() > kMaxName) refuse("a name is over {} characters long", kMaxName);
    lexemes_.push_back({kind, std::string(text), line_});
  }
  char peek(size_t at) const { return at < rest_.size() ? rest_[at] : '\0'; }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  void skip_space() { take(rest_.size() - unicode::strip_left(rest_, is_python_space).size()); }

  size_t next_opening() const {
    size_t at = rest_.find('{');
    while (at != kNowhere && peek(at + 1) != '{' && peek(at + 1) != '%' && peek(at + 1) != '#') {
      at = rest_.find('{', at + 1);
    }
    return at;
  }

  // Emits the text up to an opening, less the white space that the opening strips.
  void text_until(size_t opening) {
    const bool starts_line = rest_.size() == source_.size() || *(rest_.data() - 1) == '\n';
    std::string_view text = take(opening);
    if (peek(2) == '-') {
      text = unicode::strip_right(text, is_python_space);
    } else if (!rest_.empty() && peek(1) != '{' && peek(2) != '+') {
      const size_t last_line = text.rfind('\n') + 1;
      if ((last_line > 0 || starts_line) &&
          unicode::strip_left(text.substr(last_line), is_python_space).empty()) {
        text = text.substr(0, last_line);
      }
    }
    if (!text.empty()) emit(kText, text);
  }

  void take_opening() { take(peek(2) == '-' || peek(2) == '+' ? 3 : 2); }

  bool take_closing(std::string_view closing, bool trims_newline) {
    const char sign = peek(0) == '-' || (peek(0) == '+' && closing != "}}") ? peek(0) : '\0';
    const size_t at = sign == '\0' ? 0 : 1;
    if (!rest_.substr(at).starts_with(closing)) return false;
    take(at + closing.size());
    if (sign == '-') skip_space();
    if (sign == '\0' && trims_newline && peek(0) == '\n') take(1);
    return true;
  }

  void comment() {
    take_opening();
    if (rest_.find("#}") == kNowhere) refuse("a comment has no end");
    while (!take_closing("#}", true)) take(1);
  }

  void raw() {
    take(tag_length(rest_, "raw"));
    take_closing("%}", false);
    size_t end = rest_.find("{%");
    while (end != kNowhere && tag_length(rest_.substr(end), "endraw") == 0) end = rest_.find("{%", end + 1);
    if (end == kNowhere) refuse("a raw block has no end");
    text_until(end);
    take(tag_length(rest_, "endraw"));
    take_closing("%}", true);
  }

  void tag() {
    const bool is_statement = peek(1) == '%';
    const std::string_view closing = is_statement ? "%}" : "}}";
    emit(kSymbol, rest_.substr(0, 2));
    take_opening();
    int open_braces = 0;
    for (skip_space(); open_braces > 0 || !take_closing(closing, is_statement); skip_space()) {
      if (rest_.empty()) refuse("expected '{}', found the end of the template", closing);
      if (peek(0) == '{') ++open_braces;
      if (peek(0) == '}') --open_braces;
      lexeme();
    }
    emit(kSymbol, closing);
  }

  void lexeme() {
    const char first = peek(0);
    if (first == '"' || first == '\'') {
      string();
    } else if (is_digit(first)) {
      number();
    } else if (is_name_character(first)) {
      emit(kName, take(std::ranges::find_if_not(rest_, is_name_character) - rest_.begin()));
    } else if (std::string_view("+-*/%~[](){}<>=!.:|,").find(first) != kNowhere) {
      const bool doubled = (first == '*' || first == '/') && peek(1) == first;
      const bool compares = peek(1) == '=' && std::string_view("=!<>").find(first) != kNowhere;
      emit(kSymbol, take(doubled || compares ? 2 : 1));
    } else {
      refuse("unexpected character '{}'", rest_.substr(0, unicode::next(rest_, 0)));
    }
  }

  void number() {
    const auto digits_from = [&](size_t at) {
      while (is_digit(peek(at)) || (peek(at) == '_' && is_digit(peek(at + 1)))) ++at;
      return at;
    };
    const size_t whole = digits_from(0);
    size_t end = whole;
    // In `rows.0.1`, the digits are indices.
    if (*(rest_.data() - 1) != '.') {
      if (peek(end) == '.' && is_digit(peek(end + 1))) end = digits_from(end + 1);
      const size_t exponent = end + (peek(end + 1) == '+' || peek(end + 1) == '-' ? 2 : 1);
      if ((peek(end) | 0x20) == 'e' && is_digit(peek(exponent))) end = digits_from(exponent);
    }
    std::string digits(take(end));
    std::erase(digits, '_');
    emit(end == whole ? kInteger : kFloat, digits);
  }

  void string() {
    const char quote = take(1)[0];
    std::string text;
    while (peek(0) != quote) {
      if (rest_.empty()) refuse("a string has no closing quote");
      const char c = take(1)[0];
      if (c == '\\') {
        escape(text);
      } else {
        text += c;
      }
    }
    take(1);
    emit(kString, text);
  }

  void escape(std::string& text) {
    const char letter = peek(0);
    if (const size_t known = std::string_view("\\'\"abfnrtv").find(letter); known != kNowhere) {
      take(1);
      text += "\\'\"\a\b\f\n\r\t\v"[known];
    } else if (letter == '\n') {
      take(1);
    } else if (const size_t size = std::string_view("xuU").find(letter); size != kNowhere) {
      const size_t count = size_t{2} << size;
      const std::string_view digits = take(count + 1).substr(1);
      uint32_t point = 0;
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), point, 16).ptr;
      if (static_cast<size_t>(end - digits.data()) != count || point > 0x10ffff || (point >> 11) == 0x1b) {
        refuse("a \\{} escape names no character", letter);
      }
      append_utf8(text, point);
    } else if (letter >= '0' && letter <= '7') {
      uint32_t point = 0;
      for (int i = 0; i < 3 && peek(0) >= '0' && peek(0) <= '7'; ++i)
        point = (point * 8) + (take(1)[0] - '0');
      append_utf8(text, point);
    } else {
      text += '\\';
    }
  }

  std::string source_;
  std::string_view rest_;
  int& line_;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source, int& line) {
  if (find_invalid_utf8(source) != kNowhere) refuse("the template is not valid UTF-8");
  return Lexer(source, line).run();
}

}  // namespace ingot::jinja
