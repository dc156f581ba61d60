#include "ir/printer.h"

#include "base/error.h"
#include "base/strings.h"

namespace ingot {
namespace {

template <typename Items>
std::string list(const Items& items, auto print) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const auto& item : items) parts.push_back(print(item));
  return join(parts, ", ");
}

std::string print_dim(const Dim& dim, const Function& function) {
  if (dim.is_constant()) return std::to_string(dim.offset);
  std::string text = function.symbols[dim.symbol].name;
  if (dim.factor != 1) text = str("{}*{}", dim.factor, text);
  if (dim.offset != 0) text += str("{:+}", dim.offset);
  return dim.divisor == 1 ? text : str("({})/{}", text, dim.divisor);
}

std::string name_of(ValueId id, const Function& function) {
  if (id == kAbsent) return "none";
  return function.values[id].name.empty() ? str("%{}", id) : function.values[id].name;
}

std::string declare(const std::vector<ValueId>& ids, const Function& function) {
  return list(ids, [&](ValueId id) {
    return name_of(id, function) + ": " + to_string(function.values[id].type, function);
  });
}

}  // namespace

std::string to_string(DType dtype) { return dtype == DType::kF32 ? "f32" : "i32"; }

std::string to_string(const Shape& shape) {
  return "[" + list(shape, [](int64_t size) { return std::to_string(size); }) + "]";
}

std::string to_string(const Type& type, const Function& function) {
  return to_string(type.dtype) + "[" +
         list(type.shape, [&](const Dim& d) { return print_dim(d, function); }) + "]";
}

std::string signature(const Function& function) {
  return str("{}({}) -> ({})", function.name, declare(function.inputs, function),
             declare(function.outputs, function));
}

std::string to_string(const Function& function, const Module& module) {
  std::string text = signature(function) + "\n";
  for (const Node& node : function.nodes) {
    text += node.outputs.empty() ? "  " : "  " + declare(node.outputs, function) + " = ";
    text += node.op + "(" + list(node.inputs, [&](ValueId id) { return name_of(id, function); }) + ")";
    for (const auto& [name, value] : node.attributes.as_object("attributes")) {
      const bool real = value.is_number() && !value.is_int();
      text += str(" {}={}", name, real ? str("{:.6g}", value.as_number(name)) : value.dump());
    }
    if (node.state >= 0) text += " state=" + module.states[node.state].name;
    text += '\n';
  }
  return text;
}

}  // namespace ingot
