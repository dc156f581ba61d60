#include "tasks/call/interpreter.h"

#include "base/numeric.h"
#include "ir/sizes.h"
#include "tasks/call/guards.h"

namespace ingot {
namespace {

[[noreturn]] void refuse_statement(const std::string& function) {
  refuse("the function {:.80} does not match the model's signature. Export the model again", function);
}

void poll(const Backend& backend) {
  if (backend.between_steps) backend.between_steps();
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

Region Executables::room(const std::string& name, int64_t bytes) {
  auto& [owner, region] = rooms_[name];
  if (!owner || region.size < bytes) {
    backend().finish();
    region = instance_.allocate(std::max(bytes, kTensorAlignment), owner);
  }
  return region.part(0, bytes);
}

const std::vector<Tensor>& Interpreter::call(const std::string& name) {
  poll(executables.backend());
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
    poll(executables.backend());
    (*this)(loop.body);
  }
}

void Interpreter::operator()(const statement::Scan& scan) {
  constexpr int64_t kMostQueued = 64;  // iterations, so that a cancelled call leaves little behind
  Backend& backend = executables.backend();
  const int64_t count = scan.count.evaluate_whole(symbols);
  const auto region_of = [&](const std::string& name) {
    const auto found = tensors.find(name);
    if (found == tensors.end() || !std::holds_alternative<Region>(found->second)) refuse_statement(name);
    return std::get<Region>(found->second);
  };
  for (const std::string& row : scan.stacked) tensors[scan.stack_of(row)] = Bytes{};
  for (int64_t index = 0; index < count; ++index) {
    poll(backend);
    for (const std::string& row : scan.sliced) {
      const Region stack = region_of(scan.stack_of(row));
      if (stack.size % (count * kElementBytes) != 0) refuse_statement(row);
      tensors[row] = stack.part(stack.size / count * index, stack.size / count);
    }
    (*this)(scan.body);
    for (const std::string& row : scan.stacked) {
      const Region given = region_of(row);
      if (given.size / kElementBytes * count > INT32_MAX)
        refuse("the results of {} steps have over 2^31 elements. Give the model a shorter input", count);
      if (index == 0) tensors[scan.stack_of(row)] = executables.room(row, given.size * count);
      const Region stack = region_of(scan.stack_of(row));
      if (stack.size != given.size * count) refuse_statement(row);
      if (given.size > 0) backend.copy(given, stack.part(given.size * index, given.size));
    }
    if ((index + 1) % kMostQueued == 0) backend.finish();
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
