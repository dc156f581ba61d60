#include "ir/printer.h"

#include "base/error.h"
#include "base/strings.h"
#include "ir/op.h"

namespace ingot {
namespace {

template <typename Items>
std::string list(const Items& items, auto print) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const auto& item : items) parts.push_back(print(item));
  return join(parts, ", ");
}

std::string name_of(ValueId id, const Function& function) {
  if (id == kAbsent) return "none";
  return function.values[id].name.empty() ? str("%{}", id) : function.values[id].name;
}

std::string declare(const std::vector<ValueId>& ids, const Function& function) {
  return list(ids,
              [&](ValueId id) { return name_of(id, function) + ": " + to_string(function.values[id].type); });
}

std::string print_formula(const Json& formula) {
  if (formula.is_array()) return "[" + list(formula.as_array("formulas"), print_formula) + "]";
  return formula.is_string() ? formula.as_string("a formula") : formula.dump();
}

std::vector<std::string> attributes_of(const Node& node) {
  const std::vector<const char*> varying = varying_attributes(node);
  std::vector<std::string> parts;
  for (const auto& [name, value] : node.attributes.as_object("attributes")) {
    const bool real = value.is_number() && !value.is_int();
    const std::string fixed = real ? str("{:.6g}", value.as_number(name)) : value.dump();
    parts.push_back(name + "=" + (std::ranges::count(varying, name) > 0 ? print_formula(value) : fixed));
  }
  return parts;
}

std::string quoted_for_graphviz(const std::vector<std::string>& lines) {
  std::string text;
  for (const char c : join(lines, "\n")) {
    if (c == '"' || c == '\\' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return '"' + text + '"';
}

// Weights are named inside the boxes that read them, which keeps the picture narrow.
std::string cluster_for_graphviz(const Function& function, size_t number) {
  std::string text =
      str("  subgraph cluster_{} {{\n    label={};\n", number, quoted_for_graphviz({function.name}));
  std::vector<std::string> makers(function.values.size());
  int boxes = 0;
  const auto add_box = [&](std::vector<std::string> lines, std::string_view shape,
                           const std::vector<ValueId>& reads, const std::vector<ValueId>& makes) {
    const std::string box = str("n{}_{}", number, boxes++);
    for (const ValueId id : reads) {
      if (id == kAbsent) continue;
      const std::string type = to_string(function.values[id].type);
      if (function.values[id].weight >= 0) {
        lines.push_back(function.values[id].name + ": " + type);
      } else {
        text += str("    {} -> {} [label={}];\n", makers[id], box, quoted_for_graphviz({type}));
      }
    }
    text += str("    {} [shape={}, label={}];\n", box, shape, quoted_for_graphviz(lines));
    for (const ValueId id : makes) makers[id] = box;
  };
  for (const ValueId id : function.inputs) add_box({name_of(id, function)}, "ellipse", {}, {id});
  for (const Node& node : function.nodes) {
    std::vector<std::string> lines = attributes_of(node);
    lines.insert(lines.begin(), node.op);
    add_box(std::move(lines), "box", node.inputs, node.outputs);
  }
  for (const ValueId id : function.outputs) add_box({name_of(id, function)}, "ellipse", {id}, {});
  return text + "  }\n";
}

}  // namespace

std::string to_string(DType dtype) { return dtype == DType::kF32 ? "f32" : "i32"; }

std::string to_string(const Shape& shape) {
  return "[" + list(shape, [](int64_t size) { return std::to_string(size); }) + "]";
}

std::string to_string(const Type& type) { return to_string(type.dtype) + to_string(type.shape); }

std::string signature(const Function& function) {
  return str("{}({}) -> ({})", function.name, declare(function.inputs, function),
             declare(function.outputs, function));
}

std::string to_string(const Function& function, const Module& module) {
  std::string text = signature(function) + "\n";
  for (const Node& node : function.nodes) {
    text += node.outputs.empty() ? "  " : "  " + declare(node.outputs, function) + " = ";
    text += node.op + "(" + list(node.inputs, [&](ValueId id) { return name_of(id, function); }) + ")";
    for (const std::string& attribute : attributes_of(node)) text += " " + attribute;
    if (node.state >= 0) text += " state=" + module.states[node.state].name;
    text += '\n';
  }
  return text;
}

std::string to_graphviz(const Module& module) {
  std::string text = "digraph model {\n";
  for (size_t index = 0; index < module.functions.size(); ++index)
    text += cluster_for_graphviz(module.functions[index], index);
  return text + "}\n";
}

}  // namespace ingot
