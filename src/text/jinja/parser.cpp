#include "text/jinja/parser.h"

#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "text/jinja/budget.h"
#include "text/jinja/expression_parser.h"

namespace ingot::jinja {
namespace {

// Published templates have some tens of kilobytes at most.
constexpr size_t kMaxSource = 1'000'000;

class StatementParser {
  using enum Statement::Kind;

 public:
  StatementParser(std::string_view source, int& line) : in_(lex(source, line), line) {}

  // Reads up to the opening of a tag with one of the `endings`; with none, to the end of the template.
  Block statements(std::initializer_list<std::string_view> endings) {
    const Descent descent(4);
    Block block;
    while (in_.peek().kind != Lexeme::Kind::kEnd) {
      Statement statement{.line = in_.peek().line};
      if (in_.accept("{{")) {
        statement.kind = kPrint;
        statement.expressions.push_back(in_.tuple());
        in_.expect("}}");
      } else if (in_.accept("{%")) {
        if (in_.at_any(endings)) return block;
        tag(statement);
        in_.expect("%}");
      } else {
        statement.text = in_.take().text;
      }
      block.push_back(std::move(statement));
    }
    if (endings.size() > 0) in_.unexpected(str("'{}'", *endings.begin()));
    return block;
  }

 private:
  void tag(Statement& statement) {
    const std::string name = in_.expect_name();
    if (name == "if") {
      if_tag(statement);
    } else if (name == "for") {
      for_tag(statement);
    } else if (name == "set") {
      set_tag(statement);
    } else if (name == "macro") {
      statement.kind = kMacro;
      statement.text = in_.expect_name();
      in_.expect("(");
      parameters(statement);
      detached_body(statement, "endmacro");
    } else if (name == "call") {
      call_tag(statement);
    } else if (name == "filter") {
      statement.kind = kFilter;
      statement.expressions.push_back(filters(in_.filter({Expression::Kind::kCaptured})));
      detached_body(statement, "endfilter");
    } else if (name == "with") {
      with_tag(statement);
    } else if (name == "generation") {  // marks the reply for training, and is otherwise a plain scope
      statement.kind = kWith;
      detached_body(statement, "endgeneration");
    } else if (name == "break" || name == "continue") {
      if (!in_loop_) refuse("'{}' is outside a loop", name);
      statement.kind = name == "break" ? kBreak : kContinue;
    } else {
      refuse("the tag '{}' is misplaced or not supported", name);
    }
  }

  // Ends the current tag, reads a block, and returns which of the `endings` followed it.
  std::string body(Statement& statement, std::initializer_list<std::string_view> endings) {
    in_.accept(":");
    in_.expect("%}");
    statement.blocks.push_back(statements(endings));
    return in_.take().text;
  }

  // A body that `break` cannot leave.
  void detached_body(Statement& statement, std::string_view ending) {
    const bool was_in_loop = std::exchange(in_loop_, false);
    body(statement, {ending});
    in_loop_ = was_in_loop;
  }

  Expression filters(Expression value) {
    while (in_.accept("|")) value = in_.filter(std::move(value));
    return value;
  }

  void parameters(Statement& statement) {
    const size_t first = statement.expressions.size();
    in_.arguments(statement.expressions);
    for (size_t i = first; i < statement.expressions.size(); ++i) {
      const Expression::Kind kind = statement.expressions[i].kind;
      if (kind != Expression::Kind::kName && kind != Expression::Kind::kKeyword)
        refuse("a parameter must be a name");
    }
  }

  void if_tag(Statement& statement) {
    statement.kind = kIf;
    std::string ending = "elif";
    while (ending == "elif") {
      statement.expressions.push_back(in_.tuple());
      ending = body(statement, {"endif", "elif", "else"});
    }
    if (ending == "else") body(statement, {"endif"});
  }

  void for_tag(Statement& statement) {
    statement.kind = kFor;
    statement.expressions.push_back(in_.target());
    in_.expect("in");
    statement.expressions.push_back(in_.tuple(false));
    if (in_.accept("if")) statement.expressions.push_back(in_.expression());
    if (in_.at("recursive")) refuse("recursive loops are not supported");
    const bool was_in_loop = std::exchange(in_loop_, true);
    const std::string ending = body(statement, {"endfor", "else"});
    in_loop_ = was_in_loop;
    if (ending == "else") body(statement, {"endfor"});
  }

  void set_tag(Statement& statement) {
    statement.kind = kSet;
    statement.expressions.push_back(in_.target());
    if (in_.accept("=")) {
      statement.expressions.push_back(in_.tuple());
    } else {
      statement.expressions.push_back(filters({Expression::Kind::kCaptured}));
      detached_body(statement, "endset");
    }
  }

  void with_tag(Statement& statement) {
    statement.kind = kWith;
    while (!in_.at("%}")) {
      if (!statement.expressions.empty()) in_.expect(",");
      statement.expressions.push_back(in_.target());
      in_.expect("=");
      statement.expressions.push_back(in_.expression());
    }
    body(statement, {"endwith"});
  }

  void call_tag(Statement& statement) {
    statement.kind = kCall;
    statement.expressions.emplace_back();
    if (in_.accept("(")) parameters(statement);
    statement.expressions[0] = in_.expression();
    if (statement.expressions[0].kind != Expression::Kind::kCall) refuse("the tag 'call' needs a call");
    detached_body(statement, "endcall");
  }

  ExpressionParser in_;
  bool in_loop_ = false;
};

}  // namespace

Template parse(std::string_view source, std::string_view origin) {
  int line = 1;
  try {
    if (source.size() > kMaxSource) refuse("the template is over {} long", human_bytes(kMaxSource));
    return {std::string(origin), std::string(source), StatementParser(source, line).statements({})};
  } catch (const InputError& error) {
    refuse("{}, line {}: {}. Mend the chat template, or use another", origin, line, error.what());
  }
}

}  // namespace ingot::jinja
