#include "artifact/header.h"

#include "base/error.h"
#include "base/numeric.h"
#include "ir/printer.h"
#include "schema_generated.h"

namespace ingot {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;

constexpr uint32_t kMostTables = 1'000'000;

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
  const std::string_view found = flatbuffers::GetStringView(name);
  for (const Enum choice : choices) {
    if (spell(choice) == found) return choice;
  }
  refuse("the type or layout '{:.40}' is unknown", found);
}

DType decode_dtype(const flatbuffers::String* name) {
  return decode_name(name, {DType::kF32, DType::kI32}, [](DType dtype) { return to_string(dtype); });
}

// Tables may share their texts and lists, so a small header could stand for a huge one. All that is copied
// out of it is therefore counted.
class Decoder {
 public:
  Header header(const schema::Header& stored) {
    Header header{.task = Json::parse(text(stored.task()), "the task")};
    const auto add_section = [&](const schema::Section* section) {
      header.sections.push_back({section->offset(), section->size(), section->hash()});
    };
    for (const auto* each : *stored.weights()) {
      header.module.weights.push_back(weight(*each));
      add_section(each->section());
    }
    for (const auto* asset : *stored.assets()) {
      header.asset_names.push_back(text(asset->name()));
      add_section(asset->section());
    }
    for (const auto* state : *stored.states()) {
      header.module.states.push_back({text(state->name()), state->group(), state->kv_heads(),
                                      state->head_size(), format(state->format()).encoding,
                                      state->slot_floats()});
    }
    for (const auto* each : *stored.functions()) header.module.functions.push_back(function(*each));
    return header;
  }

 private:
  static constexpr size_t kMostBytes = 128 << 20;

  void count(size_t bytes) {
    bytes_ += bytes;
    if (bytes_ > kMostBytes) refuse("its graphs take over {} MiB", kMostBytes >> 20);
  }
  std::string text(const flatbuffers::String* stored) {
    count(stored->size());
    return stored->str();
  }
  template <typename Number>
  std::vector<Number> list(const flatbuffers::Vector<Number>* stored) {
    count(stored->size() * sizeof(Number));
    std::vector<Number> numbers(stored->size());
    std::ranges::copy(bytes_in(stored, sizeof(Number)), reinterpret_cast<std::byte*>(numbers.data()));
    return numbers;
  }
  // FlatBuffers checks only that a list starts at a multiple of four, whatever it holds.
  static Bytes bytes_in(const auto* stored, size_t width) {
    return {reinterpret_cast<const std::byte*>(stored->Data()), stored->size() * width};
  }

  Format format(const flatbuffers::String* stored) {
    const std::string name = text(stored);
    const std::optional<Format> found = Format::parse(name);
    if (!found) refuse("the format '{:.40}' is unknown", name);
    return *found;
  }

  Weight weight(const schema::Weight& stored) {
    Weight weight{text(stored.name()), list(stored.shape())};
    if (stored.dtype() != nullptr) weight.dtype = decode_dtype(stored.dtype());
    if (stored.format() == nullptr) return weight;
    if (weight.shape.size() != 2) refuse("the matrix {} has {} dimensions", weight.name, weight.shape.size());
    weight.packing = {format(stored.format()),
                      decode_name(stored.layout(), {Layout::kRows, Layout::kPanels}, name_of),
                      weight.shape[0], weight.shape[1]};
    return weight;
  }

  Value value(const schema::Value& stored) {
    Value value{.name = text(stored.name()), .weight = stored.weight()};
    value.type.dtype = decode_dtype(stored.dtype());
    const Bytes dims = bytes_in(stored.shape(), sizeof(schema::Dim));
    count(dims.size());
    for (size_t at = 0; at < dims.size(); at += sizeof(schema::Dim)) {
      const auto each = load<schema::Dim>(&dims[at]);
      Dim& dim = value.type.shape.emplace_back(each.offset());
      dim.symbol = each.symbol();
      dim.factor = each.factor();
      dim.divisor = each.divisor();
    }
    return value;
  }

  Node node(const schema::Node& stored) {
    Node node{text(stored.op()), list(stored.inputs()), list(stored.outputs()),
              Json::parse(text(stored.attributes()), "a node's attributes"), stored.state()};
    if (stored.formulas() != nullptr)
      node.formulas = Json::parse(text(stored.formulas()), "a node's formulas");
    return node;
  }

  Function function(const schema::Function& stored) {
    Function function{
        .name = text(stored.name()), .inputs = list(stored.inputs()), .outputs = list(stored.outputs())};
    for (const auto* symbol : *stored.symbols())
      function.symbols.push_back({text(symbol->name()), symbol->bound()});
    for (const auto* each : *stored.values()) function.values.push_back(value(*each));
    for (const auto* each : *stored.nodes()) function.nodes.push_back(node(*each));
    return function;
  }

  size_t bytes_ = 0;
};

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
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                 {.max_tables = kMostTables});
  if (!schema::VerifyHeaderBuffer(verifier))
    refuse("its header is malformed, or lists over {} weights, values and nodes", kMostTables);
  return Decoder().header(*schema::GetHeader(bytes.data()));
}

}  // namespace ingot
