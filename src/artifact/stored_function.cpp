#include "artifact/stored_function.h"

#include "base/numeric.h"

namespace ingot::tables {
namespace {

Value decode_value(Reader& reader, const schema::Value& stored) {
  Value value{.name = reader.text(stored.name()), .weight = stored.weight()};
  value.type.dtype = decode_dtype(stored.dtype());
  const Bytes dims = Reader::bytes_in(stored.shape(), sizeof(schema::Dim));
  reader.count(dims.size());
  for (size_t at = 0; at < dims.size(); at += sizeof(schema::Dim)) {
    const auto each = load<schema::Dim>(&dims[at]);
    Dim& dim = value.type.shape.emplace_back(each.offset());
    dim.symbol = each.symbol();
    dim.factor = each.factor();
    dim.divisor = each.divisor();
  }
  return value;
}

Node decode_node(Reader& reader, const schema::Node& stored) {
  Node node{reader.text(stored.op()), reader.list(stored.inputs()), reader.list(stored.outputs()),
            Json::parse(reader.text(stored.attributes()), "a node's attributes"), stored.state()};
  if (stored.formulas() != nullptr)
    node.formulas = Json::parse(reader.text(stored.formulas()), "a node's formulas");
  return node;
}

}  // namespace

flatbuffers::Offset<schema::Function> encode_function(Builder& builder, const Function& function) {
  const auto text = [&](const std::string& value) { return builder.CreateSharedString(value); };
  const auto ids = [&](const std::vector<ValueId>& values) { return builder.CreateVector(values); };
  const auto symbols = encode_all(builder, function.symbols, [&](const Symbol& symbol) {
    return schema::CreateSymbol(builder, text(symbol.name), symbol.bound);
  });
  const auto values = encode_all(builder, function.values, [&](const Value& value) {
    std::vector<schema::Dim> shape;
    shape.reserve(value.type.shape.size());
    for (const Dim& dim : value.type.shape)
      shape.emplace_back(dim.offset, dim.factor, dim.divisor, dim.symbol);
    return create(schema::CreateValue, builder,
                  std::tuple{text(value.name), text(to_string(value.type.dtype)),
                             builder.CreateVectorOfStructs(shape), value.weight});
  });
  const auto nodes = encode_all(builder, function.nodes, [&](const Node& node) {
    return create(schema::CreateNode, builder,
                  std::tuple{text(node.op), ids(node.inputs), ids(node.outputs), text(node.attributes.dump()),
                             node.state, node.formulas.is_null() ? 0 : text(node.formulas.dump())});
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
    function.symbols.push_back({reader.text(symbol->name()), symbol->bound()});
  for (const auto* each : *stored.values()) function.values.push_back(decode_value(reader, *each));
  for (const auto* each : *stored.nodes()) function.nodes.push_back(decode_node(reader, *each));
  return function;
}

}  // namespace ingot::tables
