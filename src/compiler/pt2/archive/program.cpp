#include "compiler/pt2/archive/program.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/strings.h"

namespace ingot::pt2 {
namespace {

const Argument kNoArgument;

// JSON has no infinity, so the archive spells it as text.
Argument number_in(const Json& json, bool is_real) {
  const double value = json.is_bool()     ? static_cast<double>(json.as_bool("a flag"))
                       : json.is_string() ? std::strtod(json.as_string("a number").c_str(), nullptr)
                                          : json.as_number("a number");
  const int64_t whole = json.is_int() ? json.as_int("a number") : std::llround(value);
  return {.kind = Argument::kNumber, .number = value, .whole = whole, .is_real = is_real};
}

// The stack is "key,path,class;key,path,class".
std::string module_of(const Json& node) {
  const Json& stack = node["metadata"]["nn_module_stack"];
  const std::string_view text = stack.is_string() ? std::string_view(stack.as_string("a stack")) : "";
  const std::vector<std::string_view> parts = split(text.substr(text.rfind(';') + 1), ',');
  if (parts.size() < 3) return "the model";
  return str("{} ({})", parts[1].empty() ? "the model" : parts[1], parts[2].substr(parts[2].rfind('.') + 1));
}

// One graph, whose names mean nothing outside it.
class Scope {
 public:
  Scope(const Json& graph, std::string prefix) : graph_(graph), prefix_(std::move(prefix)) {
    const auto declare = [&](const char* table, Argument::Kind kind, bool is_real) {
      if (graph[table].is_null()) return;
      for (const auto& [name, description] : graph[table].as_object(table))
        names_[name] = {
            .kind = kind, .text = prefix_ + name, .is_real = is_real, .description = &description};
    };
    declare("tensor_values", Argument::kTensor, false);
    declare("sym_int_values", Argument::kSymbolic, false);
    declare("sym_bool_values", Argument::kSymbolic, false);
    declare("sym_float_values", Argument::kSymbolic, true);
  }

  std::vector<Argument> arguments(const Json& list) const {
    std::vector<Argument> found;
    for (const Json& item : list.as_array("a list of arguments")) found.push_back(argument(item));
    return found;
  }

  void append_operations(std::vector<Operation>& operations) {
    for (const Json& node : graph_["nodes"].as_array("the nodes")) {
      std::string target = node["target"].as_string("a node's target");
      if (target.starts_with("torch.ops.")) target.erase(0, std::string_view("torch.ops.").size());
      if (is_plain_block(target)) {
        append_block(node, operations);
        continue;
      }
      Operation operation{target, module_of(node)};
      for (const Json& input : node["inputs"].as_array("a node's inputs"))
        operation.arguments.emplace_back(input["name"].as_string("an argument's name"),
                                         argument(input["arg"]));
      for (Argument& result : arguments(node["outputs"])) {
        if (result.kind != Argument::kList) result.items = {result};
        operation.results.insert(operation.results.end(), result.items.begin(), result.items.end());
      }
      const bool is_arithmetic = target.starts_with("_operator.") || target.starts_with("torch.sym_") ||
                                 target.starts_with("torch._sym_") || target.starts_with("math.");
      if (!is_arithmetic) operations.push_back(std::move(operation));
    }
  }

 private:
  // Autocast only lowers precision, and Ingot computes in float32 throughout.
  static bool is_plain_block(std::string_view target) {
    return target == "higher_order.wrap_with_set_grad_enabled" || target == "higher_order.wrap_with_autocast";
  }

  const Argument& named(const Json& name) const {
    const auto found = names_.find(name.as_string("a value's name"));
    if (found == names_.end())
      refuse("does not describe its value {:.80}. Save the program again", name.dump());
    return found->second;
  }

  // A union is an object with one member, and a list holds its items' contents bare.
  Argument argument(const Json& json, std::string_view tag = "") const {
    if (json.is_array()) {
      Argument list{.kind = Argument::kList};
      for (const Json& item : json.as_array("a list")) list.items.push_back(argument(item, tag));
      return list;
    }
    if (tag == "as_none" || tag == "as_device" || tag == "as_custom_obj") return {};
    if (tag == "as_graph")
      return {.kind = Argument::kGraph, .graph = std::make_shared<Program>(read_program(json["graph"]))};
    if (tag == "as_name") return named(json);
    if (tag == "as_complex") {
      Argument number = number_in(json["real"], true);
      number.imaginary = number_in(json["imag"], true).number;
      return number;
    }
    if (json["name"].is_string()) return named(json["name"]);
    if (json.is_object()) {
      const Json::Object& members = json.as_object("an argument");
      return members.size() == 1 ? argument(members[0].second, members[0].first) : Argument{};
    }
    if (tag.starts_with("as_string") || tag == "as_operator")
      return {.kind = Argument::kText, .text = json.as_string(tag)};
    return number_in(json, tag.starts_with("as_float"));
  }

  // The names that `declared` lists become other names for `meanings`.
  void bind(const Json& declared, const std::vector<Argument>& meanings) {
    std::vector<const Json*> names;
    for (const Json& item : declared.as_array("a block's values")) {
      if (!item["as_tensors"].is_array()) {
        names.push_back(&item["as_tensor"]["name"]);
        continue;
      }
      for (const Json& tensor : item["as_tensors"].as_array("tensors")) names.push_back(&tensor["name"]);
    }
    for (size_t index = 0; index < std::min(names.size(), meanings.size()); ++index) {
      if (names[index]->is_string()) names_[names[index]->as_string("a name")] = meanings[index];
    }
  }

  // A block's node has some settings, the block's graph, and then that graph's inputs.
  void append_block(const Json& node, std::vector<Operation>& operations) {
    const Json* graph = nullptr;
    std::vector<Argument> inputs;
    for (const Json& input : node["inputs"].as_array("a block's inputs")) {
      if (graph != nullptr) inputs.push_back(argument(input["arg"]));
      if (const Json& inner = input["arg"]["as_graph"]["graph"]; !inner.is_null()) graph = &inner;
    }
    if (graph == nullptr) refuse("has a block without a graph. Save the program again");
    Scope inner(*graph, str("{}{}/", prefix_, blocks_++));
    inner.bind((*graph)["inputs"], inputs);
    inner.append_operations(operations);
    bind(node["outputs"], inner.arguments((*graph)["outputs"]));
  }

  const Json& graph_;
  std::string prefix_;
  int blocks_ = 0;
  std::map<std::string, Argument> names_;
};

}  // namespace

const Argument& Operation::operator[](std::string_view name) const {
  for (const auto& [its_name, argument] : arguments) {
    if (its_name == name) return argument;
  }
  return kNoArgument;
}

const Argument& Operation::first() const { return arguments.empty() ? kNoArgument : arguments[0].second; }

bool is_complex(const Argument& argument) {
  if (argument.kind != Argument::kTensor) return argument.imaginary.has_value();
  const Json& type = (*argument.description)["dtype"];
  return type == Json(kComplex64) || type == Json(kComplex128);
}

Argument imaginary_part(Argument argument) {
  if (argument.kind != Argument::kTensor)
    return {.kind = Argument::kNumber, .number = argument.imaginary.value_or(0), .is_real = true};
  argument.text += ".imag";
  argument.items.clear();
  return argument;
}

Program read_program(const Json& graph) {
  Scope scope(graph, "");
  Program program{scope.arguments(graph["inputs"])};
  scope.append_operations(program.operations);
  program.outputs = scope.arguments(graph["outputs"]);
  return program;
}

}  // namespace ingot::pt2
