#include "artifact/stored_function.h"

namespace ingot::tables {
namespace {

// Most values have one of a few shapes, which are then read once and share their formulas.
using KnownShapes = std::map<std::string, Sizes>;

Value decode_value(Reader& reader, const schema::Value& stored, KnownShapes& known) {
  Value value{{decode_dtype(stored.dtype())}, reader.text(stored.name()), stored.weight()};
  if (stored.shape() == nullptr) return value;
  const auto [shape, is_new] = known.try_emplace(reader.text(stored.shape()));
  if (is_new) shape->second = parse_sizes(shape->first);
  reader.count(shape->second.size() * sizeof(Dim));
  value.type.shape = shape->second;
  return value;
}

Node decode_node(Reader& reader, const schema::Node& stored) {
  return {reader.text(stored.op()), reader.list(stored.inputs()), reader.list(stored.outputs()),
          Json::parse(reader.text(stored.attributes()), "a node's attributes"), stored.state()};
}

}  // namespace

flatbuffers::Offset<schema::Function> encode_function(Builder& builder, const Function& function) {
  const auto text = [&](const std::string& value) { return builder.CreateSharedString(value); };
  const auto ids = [&](const std::vector<ValueId>& values) { return builder.CreateVector(values); };
  const auto symbols = encode_all(builder, function.symbols, [&](const Symbol& symbol) {
    return schema::CreateSymbol(builder, text(symbol.name), symbol.bound, symbol.least, symbol.is_real);
  });
  const auto values = encode_all(builder, function.values, [&](const Value& value) {
    return create(schema::CreateValue, builder,
                  std::tuple{text(value.name), text(to_string(value.type.dtype)), 0, value.weight,
                             text(to_string(value.type.shape))});
  });
  const auto nodes = encode_all(builder, function.nodes, [&](const Node& node) {
    return create(schema::CreateNode, builder,
                  std::tuple{text(node.op), ids(node.inputs), ids(node.outputs), text(node.attributes.dump()),
                             node.state, 0});
  });
  return create(
      schema::CreateFunction, builder,
      std::tuple{text(function.name), symbols, values, ids(function.inputs), nodes, ids(function.outputs)});
}

Function decode_function(Reader& reader, const schema::Function& stored) {
  Function function{.name = reader.text(stored.name()),
                    .inputs = reader.list(stored.inputs()),
                    .outputs = reader.list(stored.outputs())};
  for (const auto* symbol : *stored.symbols())
    function.symbols.push_back(
        {reader.text(symbol->name()), symbol->bound(), symbol->least(), symbol->real()});
  KnownShapes shapes;
  for (const auto* each : *stored.values()) function.values.push_back(decode_value(reader, *each, shapes));
  for (const auto* each : *stored.nodes()) function.nodes.push_back(decode_node(reader, *each));
  return function;
}

}  // namespace ingot::tables
