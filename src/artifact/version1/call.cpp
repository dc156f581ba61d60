// An imported function had the fixed shapes of its example, and beside each node the formulas for the
// attributes that vary. Inference now gives it the shapes that follow from those and from its inputs'.
#include <cmath>

#include "artifact/call/signature.h"
#include "artifact/version1/migration.h"
#include "ir/ops.h"
#include "ir/verifier.h"

namespace ingot::version1 {
namespace {

using Ports = std::map<std::string, const Port*>;

class Generalizer {
 public:
  Generalizer(const Module& module, Function& function) : module_(module), function_(function) {
    for (const Value& value : function.values) examples_.push_back(evaluate(value.type.shape, {}));
    for (const Node& node : function.nodes) {
      if (node.op == op::Linear::kName || node.op == op::Norm::kName) fixed_widths_.insert(node.inputs[0]);
    }
  }

  // Learns the example's symbols on the way.
  void set_inputs(const Ports& ports, SymbolValues& example) {
    for (const ValueId id : function_.inputs) {
      const auto port = ports.find(function_.values[id].name);
      if (port == ports.end()) continue;
      const Sizes shape = graph_type(*port->second).shape;
      set_shape(id, shape);
      for (size_t axis = 0; axis < shape.size(); ++axis)
        solve_size(shape[axis], examples_[id][axis], example);
    }
  }

  void set_results(Node& node, const Json& formulas) {
    constexpr size_t kMostFormulas = 64;
    if (formulas.as_object("formulas").size() > kMostFormulas)
      refuse("a node has over {} attributes", kMostFormulas);
    for (const auto& [name, formula] : formulas.as_object("formulas")) node.attributes.set(name, formula);
    Types types = infer_types(module_, function_, node);
    if (types.size() != node.outputs.size())
      refuse("{}: its results do not have the types on record", node.op);
    if (node.op == op::Binary::kName || node.op == op::Where::kName)
      choose_broadcast(node, types[0].shape, 0);
    if (node.op == op::Matmul::kName) choose_broadcast(node, types[0].shape, 2);
    for (size_t index = 0; index < types.size(); ++index) set_shape(node.outputs[index], types[index].shape);
  }

 private:
  void set_shape(ValueId id, Sizes shape) {
    if (shape.size() != examples_[id].size()) refuse("a value has other axes than its example");
    // PyTorch's guards see to it that the formula has no other value.
    if (fixed_widths_.contains(id)) shape.back() = examples_[id].back();
    function_.values[id].type.shape = std::move(shape);
  }

  // Of two formulas, inference can only take the larger, and a chain of those would grow without bound. The
  // example tells which operand is not repeated.
  void choose_broadcast(const Node& node, Sizes& shape, size_t own_axes) const {
    const Shape& example = examples_[node.outputs[0]];
    for (size_t back = own_axes + 1; back <= std::min(shape.size(), example.size()); ++back) {
      Dim& size = shape[shape.size() - back];
      const int64_t wanted = example[example.size() - back];
      const auto leader = std::ranges::find_if(node.inputs, [&](ValueId id) {
        return back <= examples_[id].size() && examples_[id][examples_[id].size() - back] == wanted;
      });
      if (size.is_constant() || wanted == 1 || leader == node.inputs.end()) continue;
      const Sizes& its = function_.values[*leader].type.shape;
      size = its[its.size() - back];
    }
  }

  const Module& module_;
  Function& function_;
  std::vector<Shape> examples_;  // of each value
  std::set<ValueId> fixed_widths_;
};

// Each computed symbol had a function of its name, and they ran in the order of the symbols.
void add_statements(const Module& module, const SymbolValues& example, Signature& signature) {
  std::set<std::string> give_reals;
  for (const Function& function : module.functions) {
    if (!function.outputs.empty() && function.values[function.outputs[0]].type.dtype == DType::kF32)
      give_reals.insert(function.name);
  }
  for (SymbolRange& symbol : signature.symbols) {
    const auto solved = example.find(symbol.name);
    const int64_t likely =
        std::min(std::max<int64_t>(symbol.least.value_or(2), 2), symbol.most.value_or(INT32_MAX));
    symbol.example = solved != example.end() && std::isfinite(solved->second) ? solved->second
                                                                              : static_cast<double>(likely);
    if (!symbol.is_computed) continue;
    symbol.is_real = give_reals.contains(symbol.name);
    signature.statements.push_back({statement::Run{symbol.name, symbol.name}});
  }
}

}  // namespace

void migrate_call(tables::Reader& reader, const schema::Header& stored, Header& header) {
  if (header.task["kind"] != Json(Signature::kKind)) return;
  Module& module = header.module;
  verify(module);
  Signature signature = Signature::from_json(header.task);
  Ports ports;
  for (const std::vector<Port>* list : {&signature.inputs, &signature.buffers}) {
    for (const Port& port : *list) ports.emplace(port.name, &port);
  }
  SymbolValues example;
  auto function = module.functions.begin();
  for (const schema::Function* old : *stored.functions()) {
    Generalizer generalizer(module, *function);
    generalizer.set_inputs(ports, example);
    auto node = function++->nodes.begin();
    for (const schema::Node* each : *old->nodes()) {
      const std::string formulas = each->formulas() == nullptr ? "{}" : reader.text(each->formulas());
      generalizer.set_results(*node++, Json::parse(formulas, "a node's formulas"));
    }
  }
  add_statements(module, example, signature);
  signature.declare_symbols(module.functions);
  const Json task = signature.to_json();
  for (const auto& [key, value] : task.as_object("the task")) header.task.set(key, value);
}

}  // namespace ingot::version1
