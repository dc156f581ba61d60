#include "artifact/version1/migration.h"

#include "ir/ops/mixture.h"
#include "ir/state_groups.h"

namespace ingot::version1 {
namespace {

// mixture(x, logits, up, down, residual?) had the attributes `chosen` and `shared`, and did its own routing.
void split_routing(Function& function) {
  std::vector<Node> nodes;
  for (Node& node : function.nodes) {
    if (node.op == op::Mixture::kName) {
      const ValueId logits = node.inputs.size() > 1 ? node.inputs[1] : kAbsent;
      if (logits < 0 || logits >= std::ssize(function.values) || function.values[logits].type.shape.empty())
        refuse("a mixture has no logits");
      Json routing = Json::Object{}, rest = Json::Object{};
      for (const auto& [key, value] : node.attributes.as_object("attributes"))
        (key == "chosen" || key == "shared" ? routing : rest).set(key, value);
      const auto route = from_attributes<op::Route>(routing);

      const auto experts = static_cast<ValueId>(function.values.size()), weights = experts + 1;
      const Type type = with_width(function.values[logits].type, int64_t{route.chosen} + route.shared);
      function.values.push_back({.type = {DType::kI32, type.shape}});
      function.values.push_back({.type = type});
      nodes.push_back({op::Route::kName, {logits}, {experts, weights}, to_attributes(route)});
      node.inputs[1] = weights;
      node.inputs.insert(node.inputs.begin() + 1, experts);
      node.attributes = std::move(rest);
    }
    nodes.push_back(std::move(node));
  }
  function.nodes = std::move(nodes);
}

}  // namespace

void migrate(tables::Reader& reader, const schema::Header& stored, Header& header) {
  migrate_functions(reader, stored, header);
  std::ranges::for_each(header.module.functions, split_routing);
  group_states_by_window(header.module);
  migrate_call(reader, stored, header);
}

}  // namespace ingot::version1
