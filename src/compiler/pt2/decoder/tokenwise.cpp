#include "compiler/pt2/decoder/tokenwise.h"

#include "base/strings.h"
#include "ir/ops.h"
#include "ir/sizes.h"

namespace ingot::pt2 {
namespace {

Sizes after(const Dim& first, const Shape& rest) {
  Sizes shape = {first};
  shape.insert(shape.end(), rest.begin(), rest.end());
  return shape;
}

bool is_one_of(const Node& node, std::string_view names) {
  return std::ranges::count(split(names, ' '), node.op) > 0;
}

}  // namespace

Tokenwise::Tokenwise(const Module& module, const Function& single, Function& many)
    : module_(module), single_(single), many_(many) {
  for (const Symbol& symbol : single.symbols) ones_[symbol.name] = 1;
}

Node Tokenwise::sized(const Node& node) const { return node_at(node, ones_); }

ValueId Tokenwise::reshaped(ValueId id, const Sizes& shape, const char* op_name) {
  if (many_.values[id].type.shape == shape) return id;
  Json::Array sizes;
  for (const Dim& size : shape) sizes.push_back(size.is_constant() ? Json(size.fixed()) : Json(size.text()));
  return append_node(module_, many_, {op_name, {id}, {}, Json::Object{{"shape", std::move(sizes)}}});
}

void Tokenwise::bind(ValueId old, ValueId rows) {
  new_ids_[old] = reshaped(rows, after(many_.values[rows].type.shape[0], shape_of(old)), op::View::kName);
  varying_.insert(old);
}

ValueId Tokenwise::operator[](ValueId old) {
  if (new_ids_.contains(old)) return new_ids_[old];
  const Value& value = single_.values[old];
  if (value.weight < 0)
    refuse("it reads {:.80} other than as the keys or values of an attention", value.name);
  return new_ids_[old] = use_weight(module_, many_, value.weight);
}

ValueId Tokenwise::aligned(ValueId old, size_t rank) {
  Shape shape = shape_of(old);
  shape.insert(shape.begin(), rank - std::min(rank, shape.size()), 1);
  const ValueId id = (*this)[old];
  return reshaped(id, after(varies(old) ? many_.values[id].type.shape[0] : 1, shape), op::View::kName);
}

ValueId Tokenwise::spread(ValueId old, const Dim& tokens, const Shape& shape) {
  return reshaped(aligned(old, shape.size()), after(tokens, shape), op::Expand::kName);
}

ValueId Tokenwise::rows_of(ValueId old, const Dim& tokens) {
  return reshaped(spread(old, tokens, shape_of(old)), {tokens, element_count(shape_of(old))},
                  op::View::kName);
}

// A table that all tokens share is not repeated for each.
ValueId Tokenwise::gathered(const Node& node, const Dim& tokens) {
  const Shape x = shape_of(node.inputs[0]), indices = shape_of(node.inputs[1]);
  const bool is_shared = !varies(node.inputs[0]) && x[0] == 1;
  const ValueId places = reshaped(
      spread(node.inputs[1], tokens, {x[0], indices[1], indices[2]}),
      is_shared ? Sizes{1, tokens * indices[1], indices[2]} : Sizes{tokens * x[0], indices[1], indices[2]},
      op::View::kName);
  const ValueId table =
      is_shared ? (*this)[node.inputs[0]]
                : reshaped(spread(node.inputs[0], tokens, x), {tokens * x[0], x[1], x[2]}, op::View::kName);
  return reshaped(append(module_, many_, op::Gather{}, {table, places}),
                  after(tokens, shape_of(node.outputs[0])), op::View::kName);
}

void Tokenwise::add(const Node& given) {
  Node node = sized(given);
  node.outputs.clear();
  std::optional<Dim> tokens;
  for (const ValueId old : given.inputs) {
    if (!varies(old)) continue;
    const Dim count = many_.values[(*this)[old]].type.shape[0];
    if (tokens.value_or(count) != count) refuse("its logits depend on more than its last linear layer");
    tokens = count;
  }
  const Shape shape = shape_of(given.outputs[0]);
  const auto map_inputs = [&](const auto& change) {
    std::ranges::transform(node.inputs, node.inputs.begin(), change);
  };
  if (tokens && is_one_of(node, "view expand gather")) {
    const ValueId x = node.inputs[0];
    return bind(given.outputs[0], node.op == op::View::kName     ? (*this)[x]
                                  : node.op == op::Expand::kName ? spread(x, *tokens, shape)
                                                                 : gathered(given, *tokens));
  }
  if (!tokens || is_one_of(node, "unary math gated norm linear embed softmax top_k")) {
    map_inputs([&](ValueId old) { return (*this)[old]; });
  } else if (is_one_of(node, "binary where fake_quantize")) {
    map_inputs([&](ValueId old) { return varies(old) ? aligned(old, shape.size()) : (*this)[old]; });
  } else if (node.op == op::Matmul::kName) {
    map_inputs([&](ValueId old) { return aligned(old, shape.size()); });
  } else if (is_one_of(node, "transpose narrow overwrite concat reduce cumulate wide_binary wide_cumulate")) {
    map_inputs([&](ValueId old) { return spread(old, *tokens, shape_of(old)); });
    if (const Json axis = node.attributes["axis"]; axis.is_int())
      node.attributes.set("axis", axis.as_int("an axis") + 1);
    if (const auto transpose = match<op::Transpose>(&node)) {
      Shape order = {0};
      for (const int64_t axis : transpose->order) order.push_back(axis + 1);
      node.attributes = to_attributes(op::Transpose{order});
    }
  } else {
    refuse("it uses {} outside its attention", node.op);
  }
  ValueId result = append_node(module_, many_, std::move(node));
  for (const ValueId old : given.outputs) {
    new_ids_[old] = result++;
    if (tokens) varying_.insert(old);
  }
}

}  // namespace ingot::pt2
