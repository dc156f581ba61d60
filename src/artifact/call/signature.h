// What a file that was exported from PyTorch takes and gives, and what the host does to call it. It is stored
// as the file's task.
#pragma once

#include <variant>

#include "artifact/call/host_tensor.h"
#include "ir/function.h"

namespace ingot {

struct Port {
  std::string name;
  ElementType type = ElementType::kF32;
  Sizes shape;
  bool is_wide = false;  // of an I64 output: a further result holds its high words
  std::string alias;     // of an output: the model's own name for it, such as "logits"
};

// "input_ids: I64[input_ids.dim0, 16]"
std::string to_string(const Port& port);

// A graph has no tensor without dimensions.
inline Type graph_type(const Port& port) {
  Sizes shape = port.shape;
  if (port.type == ElementType::kC64) shape.emplace_back(2);
  return {computed_as(port.type), shape.empty() ? Sizes{1} : shape};
}

struct SymbolRange {
  std::string name;
  std::optional<int64_t> least;
  std::optional<int64_t> most;
  bool is_computed = false;  // by a statement. Otherwise an input's shape gives it
  bool is_real = false;
  double example = 0;  // for estimates
};

// "input_ids.dim0 from 1 up to 512"
std::string to_string(const SymbolRange& symbol);

// What PyTorch took for granted while it traced the model.
struct Condition {
  Formula holds;
  std::string message;             // the model's own, if it has one
  bool spares_tiny_sizes = false;  // it is passed over for sizes of 0 and 1
};

// Kernels cannot fail, so the indices that they used are looked at afterwards, and so is what a model
// asserts.
struct IndexCheck {
  std::string user;  // the op and its module
  Formula least;
  Formula end;
  std::string message;  // what is wrong, if the numbers are no indices
};

// A graph has no control flow, and its sizes are known before it runs. The host therefore follows these, with
// tensors and symbols by name. The inputs and the buffers are its first tensors.
struct Statement;
using Statements = std::vector<Statement>;

namespace statement {

// Calls a function with the tensors that have its inputs' names, and keeps its results under theirs.
struct Run {
  std::string function;
  std::string symbol;                    // if there is one, the first result is its value
  std::vector<IndexCheck> index_checks;  // of the results after that
};

// Evaluates all the formulas, and then sets the symbols.
struct Assign {
  std::vector<std::pair<std::string, Formula>> symbols;
};

// What holds only within a branch or a loop.
struct Require {
  std::vector<Condition> conditions;
};

struct Cond {
  Formula predicate;
  Statements then;
  Statements otherwise;
};

// The test comes before each look at the predicate.
struct While {
  Formula predicate;
  Statements test;
  Statements body;
};

// Runs the body `count` times. Before each, every tensor in `sliced` becomes the next row of its stack, and
// after each, every one in `stacked` is put on its stack.
struct Scan {
  Formula count;
  std::vector<std::string> sliced;
  std::vector<std::string> stacked;
  Statements body;

  static std::string stack_of(const std::string& row) { return "all." + row; }
};

}  // namespace statement

struct Statement {
  std::variant<statement::Run, statement::Assign, statement::Require, statement::Cond, statement::While,
               statement::Scan>
      action;
};

struct Signature {
  static constexpr std::string_view kKind = "call";
  // Runs after the statements. Gives the outputs, the buffers, the indices to check and the high words of the
  // wide outputs.
  static constexpr const char* kForward = "forward";
  // Gives the buffers as they were exported.
  static constexpr const char* kReset = "reset";

  // The asset with the elements that an input had when the model was exported.
  static std::string example_asset(const Port& input) { return "example." + input.name; }

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> buffers;  // only those that a call changes
  std::vector<SymbolRange> symbols;
  std::vector<Condition> conditions;
  std::vector<IndexCheck> index_checks;
  Statements statements;

  static Signature from_json(const Json& task);
  Json to_json() const;
  SymbolValues example_sizes() const;

  // Gives each function those of the symbols that it mentions.
  void declare_symbols(std::span<Function> functions) const;
};

// Adds the symbol in `size`, unless it has a value. PyTorch lets an input's size be a * symbol + b.
void solve_size(const Formula& size, int64_t given, SymbolValues& values);

// A line for each, indented as they nest.
std::string to_string(const Statements& statements);

}  // namespace ingot
