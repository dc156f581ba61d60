#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace ingot::jinja {

// Reads lexemes and expressions, for the parser of statements. `line` follows the work.
class ExpressionParser {
 public:
  ExpressionParser(std::vector<Lexeme> lexemes, int& line) : lexemes_(std::move(lexemes)), line_(line) {}

  const Lexeme& peek(size_t ahead = 0) const;
  const Lexeme& take();
  // Whether a lexeme is this name or symbol.
  bool at(std::string_view word, size_t ahead = 0) const;
  bool at_any(std::initializer_list<std::string_view> words, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  std::string expect_name();
  [[noreturn]] void unexpected(std::string_view expected) const;

  Expression expression();
  // An expression, or several with commas. In `for x in items if test`, `items` has no conditional.
  Expression tuple(bool with_conditional = true);
  // What may be assigned to: names, tuples of them, and a namespace's attribute.
  Expression target();
  // `name(arguments)`, applied to `value`.
  Expression filter(Expression value);
  // What follows the opening parenthesis of a call, added to `operands`.
  void arguments(std::vector<Expression>& operands);

 private:
  Expression logical_or();
  Expression logical_and();
  Expression logical_not();
  Expression comparison();
  Expression arithmetic(int least_precedence);
  Expression unary(bool with_filters);
  Expression primary();
  Expression number();
  Expression collection(Expression::Kind kind, std::string_view closing);
  Expression postfix(Expression value);
  Expression subscript(Expression value);
  Expression test(Expression value);

  std::vector<Lexeme> lexemes_;
  size_t position_ = 0;
  int& line_;
};

}  // namespace ingot::jinja
