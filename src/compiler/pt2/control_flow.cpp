// torch.cond, torch.while_loop, scan and map. What a branch gives or a loop carries is an input of the graph,
// which several parts have a result for under its name. A number is a symbol, which statements assign.
#include "compiler/pt2/arrays/integers.h"
#include "compiler/pt2/block.h"

namespace ingot::pt2 {
namespace {

[[noreturn]] void refuse_form() { refuse("its arguments do not fit together. Save the program again"); }

std::string numbered(const std::string& name, size_t index) { return str("{}.{}", name, index); }

// No bounds are known for what it will hold, so an int64 has both its words.
Array add_slot(Graph& graph, const std::string& name, ElementType type, const Sizes& shape) {
  if (type != ElementType::kI64) return add_port(graph, {name, type, shape});
  const Array low = add_port(graph, {name, ElementType::kI32, shape});
  return from_words(low, add_port(graph, {name + ".high", ElementType::kI32, shape}));
}

void fill_slot(Part& part, const std::string& name, ElementType type, const Array& value) {
  Graph& graph = *value.graph;
  const ValueId id = dense(cast(value, type));
  part.results.push_back(graph.result(id, name));
  if (type == ElementType::kI64) part.results.push_back(graph.result(graph.high_words(id), name + ".high"));
}

// The names under which the host finds its words.
void add_words(std::vector<std::string>& names, const std::string& name, ElementType type) {
  names.push_back(name);
  if (type == ElementType::kI64) names.push_back(name + ".high");
}

void hoist(Part& part, const std::variant<std::monostate, Array, Formula>& operand) {
  const auto* x = std::get_if<Array>(&operand);
  if (x == nullptr || x->is_constant() || x->graph->producer(x->id) == nullptr) return;
  part.hoisted.push_back(x->id);
  if (x->is_wide()) part.hoisted.push_back(x->graph->high_words(x->id));
}

template <typename Kind>
const Kind& expect_a(const auto& datum) {
  if (!std::holds_alternative<Kind>(datum)) refuse_form();
  return std::get<Kind>(datum);
}

void add_assignment(Statements& statements, statement::Assign assign) {
  if (!assign.symbols.empty()) statements.push_back({std::move(assign)});
}

}  // namespace

Block::Data Block::data_of(std::span<const Argument> arguments) {
  Data data;
  for (const Argument& argument : arguments) {
    Datum& datum = data.emplace_back();
    if (argument.kind == Argument::kTensor) datum = variables_.read(argument);
    if (argument.kind == Argument::kNumber) datum = Formula(argument.number);
    if (argument.kind == Argument::kSymbolic) datum = graph_.symbols.read(*argument.description);
  }
  return data;
}

void Block::bind(std::span<const Argument> arguments, const Data& data) {
  if (arguments.size() != data.size()) refuse_form();
  for (size_t index = 0; index < data.size(); ++index) {
    const Argument& argument = arguments[index];
    if (argument.kind == Argument::kTensor) variables_.bind(argument, expect_a<Array>(data[index]));
    if (argument.kind != Argument::kSymbolic) continue;
    const Formula said = graph_.symbols.read(*argument.description);
    if (const auto name = graph_.symbols.first_unknown(said); name && said == Formula::symbol(*name))
      graph_.symbols.define(*name, expect_a<Formula>(data[index]));
  }
}

// Indices are looked at before every decision, or a bad one could keep a loop from ending.
Formula Block::decide(Part part, const Datum& predicate) {
  if (const auto* formula = std::get_if<Formula>(&predicate)) {
    check_known(graph_, {{*formula}});
    add_run(std::move(part), {}, true);
    return *formula;
  }
  Formula symbol = Formula::symbol(part.name);
  add_run(std::move(part), reshape(cast(expect_a<Array>(predicate), ElementType::kBool), {1}), true);
  return symbol;
}

// `finish` ends the block with a run, while its names still have their meaning.
Statements Block::lower_inner(const Argument& held, const Data& inputs,
                              const std::function<void(Block&, const Data& results)>& finish) {
  if (!held.graph) refuse_form();
  const size_t mark = graph_.symbols.mark();
  std::vector<Condition> outer_conditions = std::exchange(graph_.conditions, {});
  Block inner(recording_, *held.graph, true);
  for (const Argument& input : held.graph->inputs) {
    if (input.kind == Argument::kTensor && inner.variables_.is_written(input))
      refuse("changes a tensor from outside in place. Return the new value instead");
  }
  inner.bind(held.graph->inputs, inputs);
  inner.lower_operations();
  finish(inner, inner.data_of(held.graph->outputs));
  graph_.conditions = std::move(outer_conditions);
  graph_.symbols.forget_since(mark);
  graph_.host = this;
  return inner.take_statements();
}

// cond(predicate, then, otherwise, operands)
void Block::lower_cond(const Operation& operation) {
  const std::string name = str("cond_{}", ++recording_.control_flows);
  const auto argument = [&](size_t index) -> const Argument& { return operation.arguments.at(index).second; };
  const std::vector<Argument>& results = operation.results;
  const auto type_of = [&](size_t index) {
    return element_type_numbered((*results[index].description)["dtype"]);
  };
  const Data operands = data_of(argument(3).items);
  Part before{name};
  for (const Datum& operand : operands) hoist(before, operand);
  statement::Cond cond{decide(std::move(before), data_of({&argument(0), 1})[0])};

  const std::array branches = {&cond.then, &cond.otherwise};
  std::array<Data, 2> given;
  const int latest = recording_.latest_part;
  for (const size_t side : {0, 1}) {
    *branches[side] = lower_inner(argument(1 + side), operands, [&](Block& inner, const Data& data) {
      if (data.size() != results.size()) refuse_form();
      Part part{name + (side == 0 ? ".then" : ".else")};
      for (size_t index = 0; index < data.size(); ++index) {
        if (results[index].kind == Argument::kTensor)
          fill_slot(part, numbered(name, index), type_of(index), expect_a<Array>(data[index]));
      }
      inner.add_run(std::move(part), {}, true);
      given[side] = data;
    });
    recording_.latest_part = latest;
  }

  // Where the branches differ in a number or a size, PyTorch has a new symbol for it.
  std::array<statement::Assign, 2> assignments;
  const auto merge = [&](const Formula& said, const auto& in_branch) {
    const std::optional<std::string> symbol = graph_.symbols.first_unknown(said);
    if (!symbol) return;
    if (said != Formula::symbol(*symbol))
      refuse("gives a size of {}, which Ingot cannot work out. Give both branches one size", said.text());
    std::vector<double> hints;
    for (const size_t side : {0, 1}) {
      const Formula value = in_branch(side);
      assignments[side].symbols.emplace_back(*symbol, value);
      hints.push_back(value.evaluate(graph_.symbols.example));
    }
    add_symbol(*symbol, hints);
  };
  for (size_t index = 0; index < results.size(); ++index) {
    const Argument& result = results[index];
    if (result.kind == Argument::kSymbolic) {
      merge(graph_.symbols.read(*result.description),
            [&](size_t side) { return expect_a<Formula>(given[side][index]); });
    }
    if (result.kind != Argument::kTensor) continue;
    const Sizes shape = graph_.symbols.read(result, "sizes");
    for (size_t axis = 0; axis < shape.size(); ++axis)
      merge(shape[axis], [&](size_t side) { return expect_a<Array>(given[side][index]).shape.at(axis); });
    variables_.define(result, add_slot(graph_, numbered(name, index), type_of(index), shape));
  }
  for (const size_t side : {0, 1}) add_assignment(*branches[side], std::move(assignments[side]));
  statements_.push_back({std::move(cond)});
}

// while_loop(test, body, what it carries, further inputs)
void Block::lower_while(const Operation& operation) {
  const std::string name = str("while_{}", ++recording_.control_flows);
  const auto argument = [&](size_t index) -> const Argument& { return operation.arguments.at(index).second; };
  const Data initial = data_of(argument(2).items), others = data_of(argument(3).items);
  Data carried;
  for (const Datum& datum : initial) {
    const std::string slot = numbered(name, carried.size());
    if (const auto* x = std::get_if<Array>(&datum)) {
      carried.emplace_back(add_slot(graph_, slot, x->type, x->shape));
      continue;
    }
    recording_.symbols.push_back({.name = slot, .is_computed = true});
    graph_.symbols.declare(slot, expect_a<Formula>(datum).evaluate(graph_.symbols.example));
    carried.emplace_back(Formula::symbol(slot));
  }
  const auto carry = [&](Block& block, Part part, const Data& data) {
    if (data.size() != carried.size()) refuse_form();
    statement::Assign assign;
    for (size_t index = 0; index < data.size(); ++index) {
      if (const auto* slot = std::get_if<Array>(&carried[index])) {
        fill_slot(part, numbered(name, index), slot->type,
                  reshape(expect_a<Array>(data[index]), slot->shape));
      } else {
        assign.symbols.emplace_back(numbered(name, index), expect_a<Formula>(data[index]));
      }
    }
    block.add_run(std::move(part), {}, true);
    add_assignment(block.statements_, std::move(assign));
  };
  Part before{name};
  for (const Datum& other : others) hoist(before, other);
  carry(*this, std::move(before), initial);

  Data inputs = carried;
  inputs.insert(inputs.end(), others.begin(), others.end());
  statement::While loop;
  loop.test = lower_inner(argument(0), inputs, [&](Block& inner, const Data& data) {
    loop.predicate = inner.decide({name + ".test"}, data.at(0));
  });
  // The test runs last, and the body perhaps never.
  const int latest = recording_.latest_part;
  loop.body = lower_inner(argument(1), inputs, [&](Block& inner, const Data& data) {
    carry(inner, {.name = name + ".body", .feeds_itself = true}, data);
  });
  recording_.latest_part = latest;
  statements_.push_back({std::move(loop)});

  // The model's conditions on the numbers that come out must not meet those of earlier iterations.
  statement::Assign after;
  for (size_t index = 0; index < std::min(carried.size(), operation.results.size()); ++index) {
    const Argument& result = operation.results[index];
    if (result.kind != Argument::kSymbolic) continue;
    const Formula said = graph_.symbols.read(*result.description);
    const std::optional<std::string> symbol = graph_.symbols.first_unknown(said);
    if (!symbol || said != Formula::symbol(*symbol)) continue;
    after.symbols.emplace_back(*symbol, expect_a<Formula>(carried[index]));
    add_symbol(*symbol, {});
  }
  add_assignment(statements_, std::move(after));
  bind(operation.results, carried);
}

// scan(body, what it carries, sequences, further inputs), or map(body, sequences, further inputs)
void Block::lower_scan(const Operation& operation) {
  const auto arrays_in = [](const Data& data) {
    Arrays arrays;
    for (const Datum& datum : data) arrays.push_back(expect_a<Array>(datum));
    return arrays;
  };
  const auto argument = [&](size_t index) { return data_of(operation.arguments.at(index).second.items); };
  const size_t first = operation.target == "higher_order.scan" ? 2 : 1;
  const Data others = argument(first + 1);
  const auto step = [&](const Arrays& carried, const Arrays& rows) {
    Data inputs(carried.begin(), carried.end());
    inputs.insert(inputs.end(), rows.begin(), rows.end());
    inputs.insert(inputs.end(), others.begin(), others.end());
    Arrays given;
    std::vector<Condition> conditions;
    std::ranges::move(lower_inner(operation.first(), inputs,
                                  [&](Block& /*inner*/, const Data& data) {
                                    given = arrays_in(data);
                                    conditions = graph_.conditions;
                                  }),
                      std::back_inserter(statements_));
    graph_.conditions.insert(graph_.conditions.end(), conditions.begin(), conditions.end());
    if (given.size() < carried.size()) refuse_form();
    Scanned next{{}, {given.begin() + std::ssize(carried), given.end()}};
    for (size_t index = 0; index < carried.size(); ++index)
      next.carried.push_back(reshape(given[index], carried[index].shape));
    return next;
  };
  const Scanned all = scan(first == 2 ? arrays_in(argument(1)) : Arrays{}, arrays_in(argument(first)), step);
  Data results(all.carried.begin(), all.carried.end());
  results.insert(results.end(), all.stacked.begin(), all.stacked.end());
  bind(operation.results, results);
}

Scanned Block::loop(const Arrays& initial, const Arrays& sequences, const ScanBody& body) {
  const std::string name = str("scan_{}", ++recording_.control_flows), row = name + ".row",
                    given = name + ".given";
  statement::Scan scan{sequences[0].size(0)};
  Part before{name};
  for (size_t index = 0; index < initial.size(); ++index)
    fill_slot(before, numbered(name, index), initial[index].type, initial[index]);
  for (size_t index = 0; index < sequences.size(); ++index) {
    fill_slot(before, scan.stack_of(numbered(row, index)), sequences[index].type, sequences[index]);
    add_words(scan.sliced, numbered(row, index), sequences[index].type);
  }
  add_run(std::move(before), {}, true);
  const int latest = recording_.latest_part;
  const ValueId first_inside = graph_.next_value();

  Scanned all;
  Arrays rows;
  for (const Array& x : initial)
    all.carried.push_back(add_slot(graph_, numbered(name, all.carried.size()), x.type, x.shape));
  for (const Array& x : sequences)
    rows.push_back(
        add_slot(graph_, numbered(row, rows.size()), x.type, {x.shape.begin() + 1, x.shape.end()}));
  auto outer = std::tuple(std::exchange(statements_, {}), std::exchange(graph_.conditions, {}),
                          std::exchange(is_inner_, true));
  const Scanned next = body(all.carried, rows);
  Part part{.name = name + ".body", .feeds_itself = true};
  for (size_t index = 0; index < initial.size(); ++index)
    fill_slot(part, numbered(name, index), initial[index].type,
              expand(next.carried.at(index), initial[index].shape));
  for (const Array& x : next.stacked) {
    const std::string slot = numbered(given, all.stacked.size());
    fill_slot(part, slot, x.type, x);
    add_words(scan.stacked, slot, x.type);
    Sizes shape = x.shape;
    shape.insert(shape.begin(), scan.count);
    all.stacked.push_back(add_slot(graph_, scan.stack_of(slot), x.type, shape));
  }
  add_run(std::move(part), {}, true);
  scan.body = take_statements();
  std::tie(statements_, graph_.conditions, is_inner_) = std::move(outer);
  statements_.push_back({std::move(scan)});

  // The body may never run.
  recording_.latest_part = latest;
  recording_.parts[latest].hoisted = graph_.read_since(first_inside);
  return all;
}

}  // namespace ingot::pt2
