#include "compiler/pt2/importer.h"

#include "compiler/pt2/archive/guards.h"
#include "compiler/pt2/archive/output_names.h"
#include "compiler/pt2/arrays/checks.h"
#include "compiler/pt2/arrays/functions.h"
#include "compiler/pt2/block.h"
#include "compiler/pt2/raising.h"
#include "compiler/pt2/selection.h"

namespace ingot::pt2 {
namespace {

// The archive's name for a parameter, a buffer or a constant. Null for any other input.
const Json& stored_name(const Json& spec) {
  if (!spec["parameter"].is_null()) return spec["parameter"]["parameter_name"];
  return spec["buffer"].is_null() ? spec["tensor_constant"]["tensor_constant_name"]
                                  : spec["buffer"]["buffer_name"];
}

// The name of the input that an output is the new value of. Null for any other output.
const Json& mutated_name(const Json& spec) {
  if (!spec["buffer_mutation"].is_null()) return spec["buffer_mutation"]["buffer_name"];
  if (!spec["parameter_mutation"].is_null()) return spec["parameter_mutation"]["parameter_name"];
  return spec["user_input_mutation"]["user_input_name"];
}

ElementType port_type(const Argument& tensor) {
  const ElementType type = element_type_numbered((*tensor.description)["dtype"]);
  if (!is_complex(tensor)) return type;
  if (type == ElementType::kF64)
    refuse("takes or gives complex128. Convert {:.80} to complex64", tensor.text);
  return ElementType::kC64;
}

class Importer {
 public:
  explicit Importer(const Archive& archive)
      : archive_(archive),
        program_(select_operations(read_program(archive.program()["graph_module"]["graph"]))),
        recording_{archive.program()},
        block_(recording_, program_, false) {}

  Imported run() {
    find_new_values();
    declare_inputs();
    declare_stored();
    block_.lower_operations();
    declare_results();
    check_known(graph_, graph_.conditions);
    forward_.after = recording_.latest_part;
    recording_.parts.push_back(forward_);
    if (reset_) recording_.parts.push_back(*reset_);
    raise_patterns(graph_, values_wanted(recording_.parts));

    signature_.conditions = graph_.conditions;
    signature_.statements = block_.take_statements();
    signature_.symbols = recording_.symbols;
    for (SymbolRange& symbol : signature_.symbols) symbol.example = graph_.symbols.example.at(symbol.name);
    Imported imported{graph_.finish(recording_.parts), signature_.to_json(), examples()};
    signature_.declare_symbols(imported.draft.module.functions);
    imported.task.set("torch_version", archive_.program()["torch_version"]);
    return imported;
  }

 private:
  // An input that the program changes.
  struct Changed {
    std::string name;
    const Argument* tensor;
  };

  const Json::Array& specs(const char* list, size_t count) const {
    const Json::Array& found = archive_.program()["graph_module"]["signature"][list].as_array(list);
    if (found.size() != count) refuse("its signature does not match its graph. Save the program again");
    return found;
  }
  const Json::Array& input_specs() const { return specs("input_specs", program_.inputs.size()); }
  const Json::Array& output_specs() const { return specs("output_specs", program_.outputs.size()); }

  // A decomposed program returns what an undecomposed one writes in place.
  void find_new_values() {
    for (size_t index = 0; index < program_.outputs.size(); ++index) {
      const Json& spec = output_specs()[index];
      if (const Json& name = mutated_name(spec); name.is_string()) {
        new_values_[name.as_string("a name")] = &program_.outputs[index];
      } else if (spec["user_output"].is_null()) {
        refuse("gives a loss, gradients or effects. Export the model's forward pass alone");
      }
    }
  }

  bool is_changed(const std::string& name, const Argument& tensor) const {
    const bool changes = new_values_.contains(name) || variables_.is_written(tensor);
    if (changes && is_complex(tensor))
      refuse("changes the complex tensor {:.80} in place. Keep its two parts instead", name);
    return changes;
  }

  // A complex tensor comes with a last dimension of 2.
  void define(const Argument& tensor, const Array& value) {
    variables_.define(tensor, is_complex(tensor) ? select(value, -1, 0) : value);
    if (is_complex(tensor)) variables_.define(imaginary_part(tensor), select(value, -1, 1));
  }

  // None unless they are all there, and small enough to carry along.
  Assets examples() const {
    constexpr size_t kMostBytes = 16 << 20;
    const std::vector<StoredTensor> tensors = archive_.examples();
    if (tensors.size() != signature_.inputs.size()) return {};
    Assets assets;
    size_t bytes = 0;
    for (size_t index = 0; index < tensors.size(); ++index) {
      const Port& port = signature_.inputs[index];
      const TensorView& given = tensors[index].view;
      const bool fits =
          port.type == ElementType::kC64
              ? given.type == ElementType::kF32 &&
                    given.shape == evaluate(graph_type(port).shape, graph_.symbols.example)
              : given.type == port.type && given.shape == evaluate(port.shape, graph_.symbols.example);
      bytes += given.bytes.size();
      if (!fits || bytes > kMostBytes) return {};
      if (!given.bytes.empty()) assets[Signature::example_asset(port)] = as_text(given.bytes);
    }
    return assets;
  }

  // Names each symbol after the first dimension that is it or, failing that, is derived from it.
  void learn_sizes(const Argument& tensor, bool takes_derived) {
    for (size_t axis = 0; axis < graph_.symbols.read(tensor, "sizes").size(); ++axis) {
      const Formula size = graph_.symbols.read(tensor, "sizes")[axis];
      const std::optional<std::string> name = graph_.symbols.first_unknown(size);
      if (!name || !(takes_derived || size == Formula::symbol(*name))) continue;
      const Json& hint = (*tensor.description)["sizes"].as_array("sizes")[axis]["as_expr"]["hint"]["as_int"];
      SymbolRange range = range_of(archive_.program(), *name);
      range.name = str("{}.dim{}{}", tensor.text, axis, size == Formula::symbol(*name) ? "" : ".root");
      graph_.symbols.define(*name, Formula::symbol(range.name));
      solve_size(graph_.symbols.read(tensor, "sizes")[axis], hint.as_int("the example's size"),
                 graph_.symbols.example);
      // PyTorch never traces a size of 1, and so says 2 for a size without a lower limit.
      if (range.least == 2) range.least = 1;
      recording_.symbols.push_back(range);
    }
  }

  void declare_inputs() {
    graph_.user = "the inputs";
    for (size_t index = 0; index < program_.inputs.size(); ++index) {
      const Argument& input = program_.inputs[index];
      if (input.kind == Argument::kTensor && !input_specs()[index]["user_input"].is_null())
        learn_sizes(input, false);
    }
    std::vector<const Argument*> flattened;
    for (size_t index = 0; index < program_.inputs.size(); ++index) {
      const Argument& input = program_.inputs[index];
      if (!input_specs()[index]["constant_input"].is_null()) flattened.push_back(&input);
      if (input_specs()[index]["user_input"].is_null()) continue;
      flattened.push_back(&input);
      if (input.kind == Argument::kSymbolic) {
        const ElementType type = input.is_real ? ElementType::kF64 : ElementType::kI64;
        block_.read_item(input, add_port(graph_, signature_.inputs.emplace_back(Port{input.text, type})));
      }
      if (input.kind != Argument::kTensor) continue;
      learn_sizes(input, true);
      const Port port{input.text, port_type(input), graph_.symbols.read(input, "sizes")};
      define(input, add_port(graph_, signature_.inputs.emplace_back(port)));
      if (is_changed(input.text, input)) changed_inputs_.push_back({input.text, &input});
    }
    graph_.conditions = read_guards(archive_.program(), flattened, graph_.symbols);
  }

  Array constant(const std::string& name, bool is_buffer) {
    const StoredTensor tensor = archive_.tensor(name);
    const Sizes shape(tensor.view.shape.begin(), tensor.view.shape.end());
    // A cache is mostly zeros, which the file need not hold.
    const bool is_zero =
        std::ranges::all_of(tensor.view.bytes, [](std::byte bits) { return bits == std::byte{}; });
    if (is_zero && (tensor.view.bytes.empty() || is_buffer))
      return filled(graph_, shape, 0, tensor.view.type);
    return reshape(whole(graph_, graph_.stored(name, tensor), tensor.view.type), shape);
  }

  void declare_stored() {
    const std::set<std::string> used = tensors_read(program_);
    Part reset{Signature::kReset};
    std::map<std::string, std::string> stored_names;
    const auto define_if_used = [&](const Argument& tensor, const std::string& name) {
      stored_names[tensor.text] = name;
      if (used.contains(tensor.text) || used.contains(imaginary_part(tensor).text))
        define(tensor, constant(name, false));
    };
    for (size_t index = 0; index < program_.inputs.size(); ++index) {
      const Argument& input = program_.inputs[index];
      const Json& stored = stored_name(input_specs()[index]);
      if (!stored.is_string()) continue;
      const std::string& name = stored.as_string("a name");
      if (!is_changed(name, input)) {
        define_if_used(input, name);
        continue;
      }
      const Array initial = constant(name, true);
      const Port& port = signature_.buffers.emplace_back(Port{"self." + name, initial.type, initial.shape});
      variables_.define(input, add_port(graph_, port));
      buffers_.push_back({name, &input});
      reset.results.push_back(graph_.result(dense(initial), port.name));
    }
    if (!buffers_.empty()) reset_ = reset;
    for (const Operation& operation : program_.operations) {
      if (role_of(operation) != Role::kUnwraps) continue;
      const auto outer = stored_names.find(operation.first().text);
      if (outer == stored_names.end() || operation.results.size() != 1 ||
          variables_.is_written(operation.results[0]))
        refuse("{} takes or changes a tensor subclass. Use plain tensors but for the weights",
               operation.module);
      define_if_used(operation.results[0], outer->second + "." + operation["attr"].text);
    }
  }

  void add_result(const std::string& name, ValueId value) {
    forward_.results.push_back(graph_.result(value, name));
  }

  void add_output(const std::string& name, const Array& value) {
    signature_.outputs.push_back({name, value.type, value.shape, value.is_wide()});
    add_result(name, output_values_.emplace_back(dense(value)));
  }

  Array final_value(const Changed& changed, ElementType type) {
    const auto returned = new_values_.find(changed.name);
    const Array value = variables_.read(returned == new_values_.end() ? *changed.tensor : *returned->second);
    return expand(cast(value, type), graph_.symbols.read(*changed.tensor, "sizes"));
  }

  void declare_results() {
    graph_.user = "the results";
    const std::vector<std::string> names = output_names(archive_.program());
    std::vector<std::string> aliases;
    for (size_t index = 0, leaf = 0; index < program_.outputs.size(); ++index) {
      const Argument& output = program_.outputs[index];
      if (output_specs()[index]["user_output"].is_null()) continue;
      const std::string alias = leaf < names.size() ? names[leaf++] : "";
      if (output.kind == Argument::kNone) continue;
      aliases.push_back(alias);
      const Operation returning{.arguments = {{"value", output}}};
      const OpCall call(graph_, returning, "return",
                        [&](const Argument& tensor) { return variables_.read(tensor); });
      const std::string name = str("output_{}", signature_.outputs.size());
      if (!is_complex(output)) {
        add_output(name, call.self());
        continue;
      }
      add_output(
          name, concat({unsqueeze(call.self(), -1), unsqueeze(variables_.read(output.items.at(0)), -1)}, -1));
      signature_.outputs.back() = {name, port_type(output), call.self().shape};
    }
    for (const Changed& input : changed_inputs_)
      add_output(input.name,
                 final_value(input, element_type_numbered((*input.tensor->description)["dtype"])));
    for (size_t index = 0; index < aliases.size(); ++index) {
      const auto has_name = [&](const Port& port) {
        return port.name == aliases[index] || port.alias == aliases[index];
      };
      // Safetensors keeps the last name for itself.
      if (std::ranges::none_of(signature_.outputs, has_name) && aliases[index] != "__metadata__")
        signature_.outputs[index].alias = aliases[index];
    }
    for (size_t index = 0; index < buffers_.size(); ++index) {
      const Port& port = signature_.buffers[index];
      add_result(port.name + "'", dense(within_32_bits(final_value(buffers_[index], port.type), port.name)));
    }
    for (const auto& [indices, check] : graph_.index_checks) {
      add_result(str("indices_{}", signature_.index_checks.size()), indices);
      signature_.index_checks.push_back(check);
    }
    for (size_t index = 0; index < signature_.outputs.size(); ++index) {
      const Port& port = signature_.outputs[index];
      if (port.is_wide) add_result(port.name + ".high", graph_.high_words(output_values_[index]));
    }
  }

  const Archive& archive_;
  const Program program_;
  Recording recording_;
  Block block_;
  Graph& graph_ = recording_.graph;
  Variables& variables_ = block_.variables();
  Signature signature_;
  Part forward_{Signature::kForward};
  std::optional<Part> reset_;
  std::vector<ValueId> output_values_;
  std::map<std::string, const Argument*> new_values_;
  std::vector<Changed> changed_inputs_;
  std::vector<Changed> buffers_;
};

}  // namespace

Imported import_exported(const Path& path) {
  const auto artifact = std::make_shared<const Artifact>(path);
  Imported imported{{artifact->module()}, artifact->task()};
  for (size_t index = 0; index < artifact->weights().size(); ++index)
    imported.draft.sources.push_back(exported_source(artifact, index));
  return imported;
}

Imported import_archive(const Path& path) {
  try {
    const Archive archive(path);
    return Importer(archive).run();
  } catch (const InputError& error) {
    const std::string_view text = error.what();
    if (text.starts_with(path.string())) throw;
    refuse("{}: {}", path.string(), text);
  }
}

}  // namespace ingot::pt2
