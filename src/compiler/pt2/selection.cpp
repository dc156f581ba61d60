#include "compiler/pt2/selection.h"

#include <ranges>
#include "base/strings.h"

#include "compiler/pt2/ops/lowerings.h"
#include "compiler/pt2/rewrites.h"

namespace ingot::pt2 {
namespace {

void add_tensors(const Argument& argument, std::set<std::string>& names) {
  if (argument.kind == Argument::kTensor) names.insert(argument.text);
  for (const Argument& item : argument.items) add_tensors(item, names);
}

bool has_effect(const Operation& operation) {
  const Role role = role_of(operation);
  if (role != Role::kComputes) return role != Role::kNothing && role != Role::kUnwraps;
  const Meaning meaning = meaning_of(operation.target);
  if (meaning.lowering != nullptr) return meaning.in_place || operation.results.empty();
  // An op that Ingot lacks may write to its arguments.
  const auto is_output = [](const auto& argument) { return argument.first == "out"; };
  return !operation.target.starts_with("aten.") || operation.target.find("_.") != std::string::npos ||
         std::ranges::any_of(operation.arguments, is_output);
}

// The modules that use each op which Ingot lacks.
using Users = std::map<std::string, std::vector<std::string>>;

void drop_unneeded(Program& program) {
  std::set<std::string> needed;
  for (const Argument& output : program.outputs) add_tensors(output, needed);
  const auto is_needed = [&](const Argument& result) { return needed.contains(result.text); };
  std::vector<Operation> kept;
  for (size_t index = program.operations.size(); index-- > 0;) {
    Operation& operation = program.operations[index];
    if (!has_effect(operation) && std::ranges::none_of(operation.results, is_needed)) continue;
    for (const auto& [name, argument] : operation.arguments) add_tensors(argument, needed);
    kept.push_back(std::move(operation));
  }
  std::ranges::reverse(kept);
  program.operations = std::move(kept);
}

void select_in(Program& program, Users& users) {
  split_complex(program);
  pair_quantizations(program);
  drop_unneeded(program);
  for (const Operation& operation : program.operations) {
    for (const auto& [name, argument] : operation.arguments) {
      if (argument.graph) select_in(*argument.graph, users);
    }
    if (role_of(operation) != Role::kComputes || meaning_of(operation.target).lowering != nullptr) continue;
    std::vector<std::string>& modules = users[operation.target];
    if (std::ranges::count(modules, operation.module) == 0) modules.push_back(operation.module);
  }
}

bool is_random(std::string_view target) {
  constexpr std::string_view kPrefixes[] = {
      "aten.rand",     "aten.normal",      "aten.uniform", "aten.bernoulli", "aten.multinomial",
      "aten.poisson.", "aten.exponential", "aten.cauchy",  "aten.geometric", "aten.log_normal"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return target.starts_with(prefix); });
}

void refuse_missing(Users users) {
  constexpr size_t kModulesNamed = 3;
  if (users.empty()) return;
  std::string list;
  for (auto& [target, modules] : users) {
    const size_t others = modules.size() - std::min(modules.size(), kModulesNamed);
    modules.resize(modules.size() - others);
    list += str("\n  {} in {}{}", target, join(modules, ", "), others > 0 ? str(" and {} more", others) : "");
  }
  const bool draws = std::ranges::any_of(std::views::keys(users), is_random);
  refuse("uses {} that Ingot lacks:{}\n{}", users.size() == 1 ? "an op" : str("{} ops", users.size()), list,
         draws ? "Draw random numbers outside the model, and give them to it as an input"
               : "Rewrite those modules with other ops, or compute that part outside the model");
}

}  // namespace

Role role_of(const Operation& operation) {
  constexpr std::pair<std::string_view, Role> kRoles[] = {
      {"aten.item.", Role::kReadsNumber},
      {"aten._local_scalar_dense.", Role::kReadsNumber},
      {"aten.sym_size.", Role::kReadsSize},
      {"aten.sym_numel.", Role::kReadsSize},
      {"aten._assert_scalar.", Role::kAsserts},
      {"aten._assert_async.", Role::kAsserts},
      {"aten.sym_constrain_range", Role::kAsserts},
      {"aten.sym_", Role::kNothing},
      {"aten._assert_tensor_metadata.", Role::kNothing},
      {"export.access_subclass_inner_tensor.", Role::kUnwraps},
      {"profiler.", Role::kNothing}};
  if (operation.target == "higher_order.cond") return Role::kBranches;
  if (operation.target == "higher_order.while_loop") return Role::kLoops;
  if (operation.target == "higher_order.scan" || operation.target == "higher_order.map_impl")
    return Role::kScans;
  for (const auto& [prefix, role] : kRoles) {
    if (operation.target.starts_with(prefix)) return role;
  }
  return Role::kComputes;
}

Program select_operations(Program program) {
  Users users;
  select_in(program, users);
  refuse_missing(std::move(users));
  return program;
}

std::set<std::string> tensors_read(const Program& program) {
  std::set<std::string> names;
  for (const Argument& output : program.outputs) add_tensors(output, names);
  for (const Operation& operation : program.operations) {
    if (role_of(operation) == Role::kUnwraps) continue;
    for (const auto& [name, argument] : operation.arguments) add_tensors(argument, names);
  }
  return names;
}

}  // namespace ingot::pt2
