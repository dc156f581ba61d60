#include "compiler/pt2/block.h"

#include "compiler/pt2/arrays/arithmetic.h"
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/selection.h"

namespace ingot::pt2 {
namespace {

// Whether none of the program's assertions is known to fail.
bool is_plausible(const Program& program, const Symbols& symbols, const SymbolValues& values) {
  return std::ranges::none_of(program.operations, [&](const Operation& operation) {
    if (role_of(operation) != Role::kAsserts || operation["self"].kind != Argument::kSymbolic) return false;
    const Formula holds = symbols.read(*operation.first().description);
    const auto is_known = [&](const std::string& name) { return values.contains(name); };
    return std::ranges::all_of(holds.symbols(), is_known) && holds.evaluate(values) == 0;
  });
}

}  // namespace

Array add_port(Graph& graph, const Port& port) {
  const ValueId id = graph.input(port.name, port.type, port.shape);
  if (port.type == ElementType::kC64) return whole(graph, id, ElementType::kF32);
  return reshape(whole(graph, id, port.type), port.shape);
}

void check_known(const Graph& graph, const std::vector<Condition>& conditions) {
  for (const Condition& condition : conditions) {
    if (const auto unknown = graph.symbols.first_unknown(condition.holds)) {
      refuse("asserts {:.200}, and Ingot cannot tell what {} is. Export that size as a static one",
             condition.holds.text(), *unknown);
    }
  }
}

Block::Block(Recording& recording, const Program& program, bool is_inner)
    : recording_(recording),
      graph_(recording.graph),
      program_(program),
      is_inner_(is_inner),
      variables_(graph_, program) {}

void Block::lower_operations() {
  for (const Operation& operation : program_.operations) {
    try {
      lower(operation);
    } catch (const InputError& error) {
      refuse("{} in {}: {}", operation.target, operation.module, error.what());
    } catch (const std::out_of_range&) {
      refuse("{} in {}: its arguments do not fit together. Save the program again", operation.target,
             operation.module);
    }
  }
}

void Block::lower(const Operation& operation) {
  const Argument& first = operation.first();
  const Role role = role_of(operation);
  const std::string_view name = meaning_of(operation.target).name;
  graph_.user = str("{} in {}", name.empty() ? operation.target : name, operation.module);
  graph_.host = this;
  if (role == Role::kComputes) variables_.run(operation);
  if (role == Role::kReadsNumber && !operation.results.empty())
    read_item(operation.results[0], variables_.read(first));
  if (role == Role::kAsserts) add_assertion(operation);
  if (role == Role::kBranches) lower_cond(operation);
  if (role == Role::kLoops) lower_while(operation);
  if (role == Role::kScans) lower_scan(operation);
}

void Block::add_assertion(const Operation& operation) {
  const OpCall call(graph_, operation, "", [&](const Argument& tensor) { return variables_.read(tensor); });
  const std::string message = call.text("assert_msg");
  if (operation.first().kind == Argument::kTensor)
    return require(call.self(),
                   message.empty() ? "an assertion of the model fails. Check the inputs" : message);
  if (call.has("min")) require(graph_, Formula::apply(">=", {call.size("size"), call.size("min")}));
  if (call.has("max")) require(graph_, Formula::apply("<=", {call.size("size"), call.size("max")}));
  // PyTorch's stock message only repeats the formula.
  if (!call.has("size"))
    require(graph_, call.size("self"), message.starts_with("Runtime assertion failed") ? "" : message);
}

void Block::read_item(const Argument& number, const Array& tensor) {
  if (number.kind != Argument::kSymbolic) return;
  const Json& hint = (*number.description)["as_expr"]["hint"]["as_int"];
  read_number(tensor, graph_.symbols.read(*number.description),
              hint.is_int() ? std::vector{hint.as_number("a hint")} : std::vector<double>{});
}

Formula Block::read_number(const Array& tensor, const std::optional<Formula>& said,
                           const std::vector<double>& hints) {
  const std::optional<std::string> name =
      said ? graph_.symbols.first_unknown(*said) : str("count_{}", ++recording_.control_flows);
  const bool is_alone = name && (!said || *said == Formula::symbol(*name));
  if (const std::optional<double> constant = is_alone ? tensor.uniform() : std::nullopt) {
    graph_.symbols.define(*name, *constant);
    return *constant;
  }
  if (name) {
    add_symbol(*name, hints, tensor.is_real());
    add_run({*name}, within_32_bits(tensor, "a number from .item()"), false);
  }
  if (is_alone) return Formula::symbol(*name);
  // PyTorch took it to be another number, such as a size.
  require(
      equal(tensor, scalar(graph_, said.value(), tensor.is_real() ? ElementType::kF32 : ElementType::kI64)),
      str("the model was exported for inputs that make this {}. Give it such inputs", said->text()));
  return *said;
}

void Block::add_symbol(const std::string& name, std::vector<double> hints, bool is_real) {
  SymbolRange& range = recording_.symbols.emplace_back(range_of(recording_.archived, name));
  const auto least = static_cast<double>(range.least.value_or(0)),
             most = static_cast<double>(range.most.value_or(2));
  const double fallback = hints.empty() ? least : hints[0];
  for (const double guess : {2.0, 1.0, least, most}) {
    if (guess >= least && (!range.most || guess <= most)) hints.push_back(guess);
  }
  SymbolValues values = graph_.symbols.example;
  const auto chosen = std::ranges::find_if(hints, [&](double value) {
    values[name] = value;
    return is_plausible(program_, graph_.symbols, values);
  });
  range.is_computed = true;
  range.is_real = is_real;
  graph_.symbols.declare(name, chosen == hints.end() ? fallback : *chosen);
}

void Block::add_run(Part part, const std::optional<Array>& number, bool checks) {
  // The model's own conditions hold throughout, and so are not statements.
  if (is_inner_ && !graph_.conditions.empty()) {
    check_known(graph_, graph_.conditions);
    statements_.push_back({statement::Require{std::exchange(graph_.conditions, {})}});
  }
  statement::Run run{part.name, number ? part.name : ""};
  std::vector<ValueId> for_host;
  if (number) for_host.push_back(graph_.result(dense(*number), part.name));
  if (checks) {
    for (const auto& [indices, check] : std::exchange(graph_.index_checks, {})) {
      for_host.push_back(graph_.result(indices, str("indices.{}", run.index_checks.size())));
      run.index_checks.push_back(check);
    }
  }
  part.results.insert(part.results.begin(), for_host.begin(), for_host.end());
  if (part.results.empty() && part.hoisted.empty()) return;
  part.after = std::exchange(recording_.latest_part, static_cast<int>(recording_.parts.size()));
  recording_.parts.push_back(std::move(part));
  statements_.push_back({std::move(run)});
}

}  // namespace ingot::pt2
