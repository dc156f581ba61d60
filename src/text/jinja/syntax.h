// A parsed template.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ingot::jinja {

struct Expression {
  enum class Kind : uint8_t {
    kNone,
    kBoolean,      // `integer`
    kInteger,      // `integer`
    kFloat,        // `real`
    kString,       // `text`
    kName,         // `text`
    kCaptured,     // the text of the block that a set or filter statement encloses
    kList,         // items...
    kTuple,        // items...
    kDict,         // key, value...
    kAttribute,    // object; `text` is the name
    kItem,         // object, key
    kSlice,        // object, start, stop, step
    kCall,         // function, arguments...
    kFilter,       // value, arguments...; `text` is the name
    kTest,         // likewise
    kKeyword,      // an argument's value; `text` is its name
    kNot,          // value
    kUnary,        // value; `text` is + or -
    kBinary,       // left, right; `text` is the operator
    kCompare,      // first, then a kKeyword for each operator and its right side
    kAnd,          // left, right
    kOr,           // left, right
    kConditional,  // value, condition, and perhaps the other value
  };
  Kind kind = Kind::kNone;
  std::string text;
  std::vector<Expression> operands;
  int64_t integer = 0;
  double real = 0;
  int height = 1;
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum class Kind : uint8_t {
    kText,    // `text`
    kPrint,   // value
    kIf,      // a condition for each block, except perhaps the last
    kFor,     // target, items and perhaps a condition; the body and perhaps an else block
    kSet,     // target, value; perhaps a block to capture
    kFilter,  // value; the block to capture
    kWith,    // target, value...; the body
    kMacro,   // `text` is the name; parameters, each a kName or a kKeyword with its default; the body
    kCall,    // the call, then the caller's parameters; the caller's body
    kBreak,
    kContinue,
  };
  Kind kind = Kind::kText;
  int line = 0;
  std::string text;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
};

struct Template {
  std::string origin;
  std::string source;
  Block body;
};

}  // namespace ingot::jinja
