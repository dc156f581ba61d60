// An .ingot file has hashes and recorded types, which no random bytes would keep right.
#include "artifact/hash.h"
#include "artifact/header.h"
#include "base/error.h"
#include "ir/op.h"
#include "ir/verifier.h"
#include "mutators/mutators.h"

namespace ingot::fuzz {
namespace {

template <typename Item>
Item& any_of(std::vector<Item>& items, Random& random) {
  if (items.empty()) refuse("there is none");
  return items[random() % items.size()];
}

template <typename Number>
void nudge(Number& number, Random& random) {
  number = static_cast<Number>(mutate_number(number, random));
}

// Ends the function before the first node that no longer fits, with whatever results are left.
void infer_again(const Module& module, Function& function, Random& random) {
  const std::vector<Node> nodes = std::exchange(function.nodes, {});
  const std::vector<ValueId> outputs = std::exchange(function.outputs, {});
  std::vector<ValueId> defined = function.inputs;
  verify({module.weights, module.states, {function}});
  const auto is_defined = [&](ValueId id) {
    return id == kAbsent || std::ranges::count(defined, id) > 0 ||
           (id >= 0 && id < std::ssize(function.values) && function.values[id].weight >= 0);
  };
  try {
    for (const Node& node : nodes) {
      if (!std::ranges::all_of(node.inputs, is_defined) || node.state < -1 ||
          node.state >= std::ssize(module.states))
        break;
      const Types types = infer_types(module, function, node);
      if (types.size() != node.outputs.size()) break;
      for (size_t index = 0; index < types.size(); ++index) {
        const ValueId id = node.outputs[index];
        if (id < 0 || id >= std::ssize(function.values)) refuse("it does not exist");
        function.values[defined.emplace_back(id)].type = types[index];
      }
      function.nodes.push_back(node);
    }
  } catch (const InputError&) {
    if (one_in(random, 4)) function.nodes = nodes;
  }
  for (const ValueId id : outputs) function.outputs.push_back(is_defined(id) ? id : any_of(defined, random));
}

void mutate_function(const Module& module, Function& function, Random& random) {
  Node& node = any_of(function.nodes, random);
  const auto any_value = [&] { return static_cast<ValueId>(random() % (function.values.size() + 1)) - 1; };
  const auto any_dim = [&]() -> Dim& {
    const ValueId id = any_of(function.inputs, random);
    if (id < 0 || id >= std::ssize(function.values)) refuse("it does not exist");
    return any_of(function.values[id].type.shape, random);
  };
  switch (random() % 14) {
    case 0: any_of(node.inputs, random) = any_value(); break;
    case 1: any_of(function.outputs, random) = any_value(); break;
    case 2: std::swap(any_of(function.inputs, random), any_of(function.inputs, random)); break;
    case 3: nudge(any_of(function.symbols, random).bound, random); break;
    case 4: {
      Dim& dim = any_dim();
      dim = one_in(random, 2) ? dim + mutate_number(0, random) : dim * mutate_number(1, random);
      break;
    }
    case 5: nudge(node.state, random); break;
    case 6: {
      Json::Object attributes = node.attributes.as_object("attributes");
      any_of(attributes, random).second = (any_dim() + mutate_number(0, random)).text();
      node.attributes = std::move(attributes);
      break;
    }
    case 7: {
      const Node other = any_of(function.nodes, random);
      node.op = other.op;
      node.attributes = other.attributes;
      break;
    }
    case 8: one_in(random, 2) ? function.outputs.clear() : function.outputs.push_back(any_value()); break;
    case 9: any_dim() = one_in(random, 2) ? Dim(mutate_number(2, random)) : Dim(any_dim()); break;
    default: node.attributes = mutate_json(node.attributes, random);
  }
  infer_again(module, function, random);
}

void mutate_header(Header& header, std::vector<std::string>& sections, Random& random) {
  Module& module = header.module;
  switch (random() % 12) {
    case 0: {
      State& state = any_of(module.states, random);
      nudge(*std::array{&state.group, &state.kv_heads, &state.head_size}[random() % 3], random);
      break;
    }
    case 1: {
      Weight& weight = any_of(module.weights, random);
      if (!weight.packing) break;
      weight.packing->format = {static_cast<Encoding>(random() % 6)};
      weight.packing->layout = one_in(random, 2) ? Layout::kRows : Layout::kPanels;
      verify(module);
      sections[&weight - module.weights.data()].resize(std::min<int64_t>(weight.bytes(), 1 << 18));
      break;
    }
    case 2: {
      std::string& section = header.asset_names.empty() ? any_of(sections, random) : sections.back();
      section = mutate_bytes(section, !header.asset_names.empty());
      break;
    }
    case 3:
    case 4:
    case 5:
    case 6: header.task = mutate_json(header.task, random); break;
    default: mutate_function(module, any_of(module.functions, random), random);
  }
}

std::string sealed(std::string file, size_t header_size, uint32_t version = kFormatVersion) {
  Preamble preamble{.version = version,
                    .header_size = static_cast<uint32_t>(header_size),
                    .file_size = file.size(),
                    .header_hash = hash_of(as_bytes(file).subspan(sizeof(Preamble), header_size))};
  std::ranges::copy(kMagic, preamble.magic.begin());
  std::memcpy(file.data(), &preamble, sizeof(preamble));
  return file;
}

}  // namespace

std::string mutate_ingot(const std::string& file, Random& random) {
  if (file.size() < sizeof(Preamble)) refuse("it is too short");
  const auto preamble = load<Preamble>(as_bytes(file).data());
  const std::string stored = file.substr(sizeof(Preamble), preamble.header_size);
  if (one_in(random, 5))
    return sealed(std::string(file).replace(sizeof(Preamble), stored.size(), mutate_bytes(stored, false)),
                  stored.size(), preamble.version);

  Header header = decode_header(as_bytes(stored), preamble.version);
  std::vector<std::string> sections;
  sections.reserve(header.sections.size());
  for (const Section& section : header.sections)
    sections.push_back(file.substr(std::min<size_t>(section.offset, file.size()), section.size));
  mutate_header(header, sections, random);

  const size_t header_size = encode_header(header).size();
  std::string made(sizeof(Preamble) + header_size, '\0');
  for (size_t index = 0; index < sections.size(); ++index) {
    made.resize(round_up(std::ssize(made), kSectionAlignment));
    header.sections[index] = {made.size(), sections[index].size(), hash_of(as_bytes(sections[index]))};
    made += sections[index];
  }
  return sealed(made.replace(sizeof(Preamble), header_size, encode_header(header)), header_size);
}

}  // namespace ingot::fuzz
