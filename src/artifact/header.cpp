#include "artifact/header.h"

#include "base/error.h"
#include "ir/printer.h"
#include "schema_generated.h"

namespace ingot {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;

// Encodes each item as a table, and lists them.
template <typename Item>
auto encode_all(Builder& builder, const std::vector<Item>& items, auto encode) {
  std::vector<decltype(encode(items[0]))> tables;
  tables.reserve(items.size());
  for (const Item& item : items) tables.push_back(encode(item));
  return builder.CreateVector(tables);
}

// Parts in braces are evaluated in order, unlike arguments, so every compiler writes the same bytes.
template <typename... Parts>
auto create(auto make, Builder& builder, const std::tuple<Parts...>& parts) {
  return std::apply([&](auto... part) { return make(builder, part...); }, parts);
}

auto encode_function(Builder& builder, const Function& function) {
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

// The enumerator that `spell` gives this name.
template <typename Enum>
Enum decode_name(const flatbuffers::String* name, std::initializer_list<Enum> choices, auto spell) {
  const std::string found = flatbuffers::GetString(name);
  for (const Enum choice : choices) {
    if (spell(choice) == found) return choice;
  }
  refuse("the type or layout '{:.40}' is unknown", found);
}

Format decode_format(const flatbuffers::String& name) {
  const std::optional<Format> format = Format::parse(name.str());
  if (!format) refuse("the format '{:.40}' is unknown", name.str());
  return *format;
}

DType decode_dtype(const flatbuffers::String* name) {
  return decode_name(name, {DType::kF32, DType::kI32}, [](DType dtype) { return to_string(dtype); });
}

Weight decode_weight(const schema::Weight& stored) {
  Weight weight{stored.name()->str(), {stored.shape()->begin(), stored.shape()->end()}};
  if (stored.dtype() != nullptr) weight.dtype = decode_dtype(stored.dtype());
  if (stored.format() == nullptr) return weight;
  if (weight.shape.size() != 2) refuse("the matrix {} has {} dimensions", weight.name, weight.shape.size());
  weight.packing = {decode_format(*stored.format()),
                    decode_name(stored.layout(), {Layout::kRows, Layout::kPanels}, name_of), weight.shape[0],
                    weight.shape[1]};
  return weight;
}

Value decode_value(const schema::Value& stored) {
  Value value{.name = stored.name()->str(), .weight = stored.weight()};
  value.type.dtype = decode_dtype(stored.dtype());
  for (const schema::Dim* each : *stored.shape()) {
    Dim& dim = value.type.shape.emplace_back(each->offset());
    dim.symbol = each->symbol();
    dim.factor = each->factor();
    dim.divisor = each->divisor();
  }
  return value;
}

Function decode_function(const schema::Function& stored) {
  const auto ids = [](const auto* list) { return std::vector<ValueId>(list->begin(), list->end()); };
  Function function{
      .name = stored.name()->str(), .inputs = ids(stored.inputs()), .outputs = ids(stored.outputs())};
  for (const auto* symbol : *stored.symbols())
    function.symbols.push_back({symbol->name()->str(), symbol->bound()});
  for (const auto* value : *stored.values()) function.values.push_back(decode_value(*value));
  for (const auto* node : *stored.nodes()) {
    function.nodes.push_back({node->op()->str(), ids(node->inputs()), ids(node->outputs()),
                              Json::parse(node->attributes()->str(), "a node's attributes"), node->state()});
    if (node->formulas() != nullptr)
      function.nodes.back().formulas = Json::parse(node->formulas()->str(), "a node's formulas");
  }
  return function;
}

}  // namespace

std::string_view name_of(Layout layout) { return layout == Layout::kRows ? "rows" : "panels"; }

std::string encode_header(const Header& header) {
  Builder builder;
  const auto text = [&](std::string_view value) {
    return builder.CreateSharedString(value.data(), value.size());
  };
  auto next_section = header.sections.begin();
  const auto take_section = [&] {
    const Section& section = *next_section++;
    return schema::Section(section.offset, section.size, section.hash);
  };
  const auto weights = encode_all(builder, header.module.weights, [&](const Weight& weight) {
    const schema::Section section = take_section();
    const auto format = weight.packing ? text(weight.packing->format.name()) : 0;
    const auto layout = weight.packing ? text(name_of(weight.packing->layout)) : 0;
    const auto dtype = weight.dtype != DType::kF32 ? text(to_string(weight.dtype)) : 0;
    return create(
        schema::CreateWeight, builder,
        std::tuple{text(weight.name), builder.CreateVector(weight.shape), format, layout, &section, dtype});
  });
  const auto assets = encode_all(builder, header.asset_names, [&](const std::string& name) {
    const schema::Section section = take_section();
    return schema::CreateAsset(builder, text(name), &section);
  });
  const auto states = encode_all(builder, header.module.states, [&](const State& state) {
    return create(schema::CreateState, builder,
                  std::tuple{text(state.name), state.group, state.kv_heads, state.head_size,
                             text(Format{state.encoding}.name()), state.slot_floats});
  });
  const auto functions = encode_all(builder, header.module.functions, [&](const Function& function) {
    return encode_function(builder, function);
  });
  builder.Finish(schema::CreateHeader(builder, text(header.task.dump()), weights, states, functions, assets));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

Header decode_header(Bytes bytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) refuse("its header is too large");
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (!schema::VerifyHeaderBuffer(verifier)) refuse("its header is malformed");
  const schema::Header& stored = *schema::GetHeader(bytes.data());

  Header header{.task = Json::parse(stored.task()->str(), "the task")};
  const auto add_section = [&](const schema::Section* section) {
    header.sections.push_back({section->offset(), section->size(), section->hash()});
  };
  for (const auto* weight : *stored.weights()) {
    header.module.weights.push_back(decode_weight(*weight));
    add_section(weight->section());
  }
  for (const auto* asset : *stored.assets()) {
    header.asset_names.push_back(asset->name()->str());
    add_section(asset->section());
  }
  for (const auto* state : *stored.states()) {
    header.module.states.push_back({state->name()->str(), state->group(), state->kv_heads(),
                                    state->head_size(), decode_format(*state->format()).encoding,
                                    state->slot_floats()});
  }
  for (const auto* function : *stored.functions())
    header.module.functions.push_back(decode_function(*function));
  return header;
}

}  // namespace ingot
