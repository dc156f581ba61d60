// Lowers one of the archive's graphs: the model's, a branch's, or a loop's test or body. Its operations go
// into the one Graph, and whatever the host must do between them becomes statements.
#pragma once

#include "compiler/pt2/arrays/host.h"
#include "compiler/pt2/variables.h"

namespace ingot::pt2 {

// What all blocks add to.
struct Recording {
  const Json& archived;  // the whole program
  Graph graph;
  std::vector<SymbolRange> symbols;
  std::vector<Part> parts;
  int latest_part = -1;  // of those that must have run by now
  int control_flows = 0;
};

// An input of the graph, which the host finds under the port's name.
Array add_port(Graph& graph, const Port& port);

// Refuses a condition with a symbol that nothing gives.
void check_known(const Graph& graph, const std::vector<Condition>& conditions);

class Block : Host {
 public:
  Block(Recording& recording, const Program& program, bool is_inner);

  Variables& variables() { return variables_; }
  // A number that comes out of a tensor is a symbol, which a part of its own computes.
  void read_item(const Argument& number, const Array& tensor);
  void lower_operations();
  Statements take_statements() { return std::move(statements_); }

 private:
  // What passes into or out of a branch or a loop.
  using Datum = std::variant<std::monostate, Array, Formula>;
  using Data = std::vector<Datum>;

  Formula read_number(const Array& tensor, const std::optional<Formula>& said) override {
    return read_number(tensor, said, {});
  }
  Formula read_number(const Array& tensor, const std::optional<Formula>& said,
                      const std::vector<double>& hints);
  void lower(const Operation& operation);
  void add_assertion(const Operation& operation);
  // `hints` are tried first as its example.
  void add_symbol(const std::string& name, std::vector<double> hints, bool is_real = false);
  // Has the host run the part. It looks at the indices so far, if it `checks`.
  void add_run(Part part, const std::optional<Array>& number, bool checks);

  // In control_flow.cpp.
  void lower_cond(const Operation& operation);
  void lower_while(const Operation& operation);
  void lower_scan(const Operation& operation);
  Scanned loop(const Arrays& initial, const Arrays& sequences, const ScanBody& body) override;
  Data data_of(std::span<const Argument> arguments);
  void bind(std::span<const Argument> arguments, const Data& data);
  Formula decide(Part part, const Datum& predicate);
  Statements lower_inner(const Argument& held, const Data& inputs,
                         const std::function<void(Block&, const Data& results)>& finish);

  Recording& recording_;
  Graph& graph_;
  const Program& program_;
  bool is_inner_;
  Variables variables_;
  Statements statements_;
};

}  // namespace ingot::pt2
