#include "tasks/call/interpreter.h"

#include "base/numeric.h"
#include "ir/sizes.h"
#include "tasks/call/guards.h"

namespace ingot {
namespace {

[[noreturn]] void refuse_statement(const std::string& function) {
  refuse("the function {:.80} does not match the model's signature. Export the model again", function);
}

}  // namespace

Executables::Executables(Instance& instance) : instance_(instance) {
  for (const Function& function : instance.module().functions)
    entries_.emplace(function.name, Entry{&function});
}

const Executables::Entry& Executables::operator[](const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) refuse_statement(name);
  Entry& entry = found->second;
  if (!entry.executable) entry.executable = std::make_unique<Executable>(instance_, *entry.function);
  return entry;
}

const std::vector<Tensor>& Interpreter::call(const std::string& name) {
  check_symbols(signature, symbols);
  const auto& [function, executable] = executables[name];
  Call staged{.symbols = numbers_of(*function, symbols)};
  for (const ValueId id : function->inputs) {
    const auto found = tensors.find(function->values[id].name);
    if (found == tensors.end()) refuse_statement(name);
    staged.arguments.push_back(found->second);
  }
  const std::vector<Tensor>& results = executable->run(staged, profile);
  for (size_t index = 0; index < results.size(); ++index) {
    tensors[function->values[function->outputs[index]].name] =
        results[index].region.part(0, results[index].elements() * kElementBytes);
  }
  return results;
}

void Interpreter::operator()(const Statements& statements) {
  for (const Statement& each : statements) std::visit(*this, each.action);
}

void Interpreter::operator()(const statement::Run& run) {
  const std::span<const Tensor> results = call(run.function);
  const size_t first_check = run.symbol.empty() ? 0 : 1, wanted = first_check + run.index_checks.size();
  if (wanted == 0) return;
  if (results.size() < wanted || (first_check > 0 && results[0].elements() != 1))
    refuse_statement(run.function);
  const auto contents = read_tensors(executables.backend(), results.first(wanted));
  for (size_t index = first_check; index < wanted; ++index)
    check_indices(run.index_checks[index - first_check], contents[index], symbols);
  if (run.symbol.empty()) return;
  const std::byte* bits = contents[0].data();
  symbols[run.symbol] =
      results[0].dtype == DType::kF32 ? load<float>(bits) : static_cast<double>(load<int32_t>(bits));
}

void Interpreter::operator()(const statement::Assign& assign) {
  SymbolValues values;
  for (const auto& [name, formula] : assign.symbols) values[name] = formula.evaluate(symbols);
  for (const auto& [name, value] : values) symbols[name] = value;
}

void Interpreter::operator()(const statement::Require& require) const {
  for (const Condition& condition : require.conditions) check_condition(signature, condition, symbols);
}

void Interpreter::operator()(const statement::Cond& cond) {
  (*this)(cond.predicate.evaluate(symbols) != 0 ? cond.then : cond.otherwise);
}

void Interpreter::operator()(const statement::While& loop) {
  for ((*this)(loop.test); loop.predicate.evaluate(symbols) != 0; (*this)(loop.test)) {
    if (each_iteration) each_iteration();
    (*this)(loop.body);
  }
}

std::vector<std::vector<std::byte>> read_tensors(Backend& backend, std::span<const Tensor> tensors) {
  std::vector<std::vector<std::byte>> contents(tensors.size());
  const Finisher finisher(backend);
  for (size_t index = 0; index < tensors.size(); ++index) {
    contents[index].resize(tensors[index].elements() * kElementBytes);
    if (!contents[index].empty()) backend.read(tensors[index].region, contents[index]);
  }
  backend.finish();
  return contents;
}

}  // namespace ingot
