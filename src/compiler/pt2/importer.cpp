#include "compiler/pt2/importer.h"

#include "compiler/pt2/arithmetic.h"
#include "compiler/pt2/checks.h"
#include "compiler/pt2/guards.h"
#include "compiler/pt2/raising.h"
#include "compiler/pt2/selection.h"
#include "compiler/pt2/variables.h"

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

class Importer {
 public:
  explicit Importer(const Archive& archive)
      : archive_(archive),
        program_(select_operations(read_program(archive.program()["graph_module"]["graph"]))),
        variables_(graph_, program_) {}

  Imported run() {
    find_new_values();
    declare_inputs();
    declare_stored();
    for (const Operation& operation : program_.operations) {
      try {
        lower(operation);
      } catch (const InputError& error) {
        refuse("{} in {}: {}", operation.target, operation.module, error.what());
      } catch (const std::out_of_range&) {
        refuse("{} in {}: its arguments do not fit together. Save the program again", operation.target,
               operation.module);
      }
    }
    declare_results();
    declare_conditions();

    std::vector<ValueId> results;
    for (const Graph::Entry& entry : entries_)
      results.insert(results.end(), entry.results.begin(), entry.results.end());
    raise_patterns(graph_, results);
    Json task = signature_.to_json();
    task.set("torch_version", archive_.program()["torch_version"]);
    return {graph_.finish(entries_), std::move(task)};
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
    return new_values_.contains(name) || variables_.is_written(tensor);
  }

  Array add_input(const Port& port) {
    const ValueId id = graph_.input(port.name, port.type, port.shape);
    return reshape(whole(graph_, id, port.type), port.shape);
  }

  void learn_sizes(const Argument& tensor, const Sizes& shape) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<std::string> name = graph_.symbols.first_unknown(shape[axis]);
      if (!name) continue;
      const Json& hint = (*tensor.description)["sizes"].as_array("sizes")[axis]["as_expr"]["hint"]["as_int"];
      solve_size(shape[axis], hint.as_int("the example's size"), graph_.symbols.example);
      SymbolRange range = range_of(archive_.program(), *name);
      // PyTorch never traces a size of 1, and so says 2 for a size without a lower limit.
      if (range.least == 2) range.least = 1;
      signature_.symbols.push_back(range);
    }
  }

  void declare_inputs() {
    graph_.user = "the inputs";
    std::vector<const Argument*> flattened;
    for (size_t index = 0; index < program_.inputs.size(); ++index) {
      const Argument& input = program_.inputs[index];
      if (!input_specs()[index]["constant_input"].is_null()) flattened.push_back(&input);
      if (input_specs()[index]["user_input"].is_null()) continue;
      flattened.push_back(&input);
      if (input.kind == Argument::kSymbolic) {
        const ElementType type = input.is_real ? ElementType::kF64 : ElementType::kI64;
        read_number(input, add_input(signature_.inputs.emplace_back(Port{input.text, type})));
      }
      if (input.kind != Argument::kTensor) continue;
      const Port port{input.text, element_type_numbered((*input.description)["dtype"]),
                      graph_.symbols.read(input, "sizes")};
      learn_sizes(input, port.shape);
      variables_.define(input, add_input(signature_.inputs.emplace_back(port)));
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
    Graph::Entry reset{Signature::kReset};
    for (size_t index = 0; index < program_.inputs.size(); ++index) {
      const Argument& input = program_.inputs[index];
      const Json& stored = stored_name(input_specs()[index]);
      if (!stored.is_string()) continue;
      const std::string& name = stored.as_string("a name");
      if (!is_changed(name, input)) {
        if (used.contains(input.text)) variables_.define(input, constant(name, false));
        continue;
      }
      const Array initial = constant(name, true);
      const Port& port = signature_.buffers.emplace_back(Port{"self." + name, initial.type, initial.shape});
      variables_.define(input, add_input(port));
      buffers_.push_back({name, &input});
      reset.results.push_back(dense(initial));
      reset.result_names.push_back(port.name);
    }
    if (!buffers_.empty()) entries_.push_back(reset);
  }

  // A value for the stored function, at which the program's assertions hold.
  double example_for(const SymbolRange& range, const Argument& number) const {
    const Json& hint = (*number.description)["as_expr"]["hint"]["as_int"];
    if (hint.is_int()) return hint.as_number("a hint");
    const auto least = static_cast<double>(range.least.value_or(0)),
               most = static_cast<double>(range.most.value_or(2));
    for (const double candidate : {2.0, 1.0, least, most}) {
      SymbolValues values = graph_.symbols.example;
      values[range.name] = candidate;
      const auto fails = [&](const Operation& operation) {
        if (role_of(operation) != Role::kAsserts || operation["self"].kind != Argument::kSymbolic)
          return false;
        const Formula holds = graph_.symbols.read(*operation.first().description);
        const auto is_known = [&](const std::string& name) { return values.contains(name); };
        return std::ranges::all_of(holds.symbols(), is_known) && holds.evaluate(values) == 0;
      };
      if (candidate >= least && (!range.most || candidate <= most) &&
          std::ranges::none_of(program_.operations, fails))
        return candidate;
    }
    return least;
  }

  // A number that comes out of a tensor is a symbol, which a function of its own computes before the call.
  void add_symbol(const std::string& name, const Argument& number, const Array& tensor) {
    if (const std::optional<double> constant = tensor.uniform()) {
      graph_.symbols.define(name, *constant);
      return;
    }
    SymbolRange range = range_of(archive_.program(), name);
    range.is_computed = true;
    graph_.symbols.example[name] = example_for(range, number);
    signature_.symbols.push_back(range);
    entries_.push_back({name, {dense(within_32_bits(tensor, "a number from .item()"))}, {name}});
  }

  void read_number(const Argument& number, const Array& tensor) {
    if (number.kind != Argument::kSymbolic) return;
    const Formula said = graph_.symbols.read(*number.description);
    const std::optional<std::string> name = graph_.symbols.first_unknown(said);
    if (name) add_symbol(*name, number, tensor);
    if (name && said == Formula::symbol(*name)) return;
    // PyTorch took it to be another number, such as a size.
    const ElementType type = tensor.is_real() ? ElementType::kF32 : ElementType::kI64;
    require(equal(tensor, scalar(graph_, graph_.symbols.read(*number.description), type)),
            str("the model was exported for {} = {}. Give it inputs for which that holds", number.text,
                said.text()));
  }

  void add_assertion(const Operation& operation) {
    const OpCall call(graph_, operation, "", [&](const Argument& tensor) { return variables_.read(tensor); });
    const std::string message = call.text("assert_msg");
    if (operation.first().kind == Argument::kTensor)
      return require(call.self(),
                     message.empty() ? "an assertion of the model fails. Check the inputs" : message);
    if (call.has("min")) require(graph_, Formula::apply(">=", {call.size("size"), call.size("min")}));
    if (call.has("max")) require(graph_, Formula::apply("<=", {call.size("size"), call.size("max")}));
    // PyTorch's stock message only repeats the formula.
    if (!call.has("size"))
      require(graph_, call.size("self"), message.starts_with("Runtime assertion failed") ? "" : message);
  }

  void lower(const Operation& operation) {
    const Argument& first = operation.first();
    const Role role = role_of(operation);
    const std::string_view name = meaning_of(operation.target).name;
    graph_.user = str("{} in {}", name.empty() ? operation.target : name, operation.module);
    if (role == Role::kComputes) variables_.run(operation);
    if (role == Role::kReadsNumber && !operation.results.empty())
      read_number(operation.results[0], variables_.read(first));
    if (role == Role::kAsserts) add_assertion(operation);
  }

  void add_result(const std::string& name, ValueId value) {
    entries_[0].results.push_back(value);
    entries_[0].result_names.push_back(name);
  }

  void add_output(const std::string& name, const Array& value) {
    signature_.outputs.push_back({name, value.type, value.shape, value.is_wide()});
    add_result(name, dense(value));
  }

  Array final_value(const Changed& changed, ElementType type) {
    const auto returned = new_values_.find(changed.name);
    const Array value = variables_.read(returned == new_values_.end() ? *changed.tensor : *returned->second);
    return expand(cast(value, type), graph_.symbols.read(*changed.tensor, "sizes"));
  }

  void declare_results() {
    graph_.user = "the results";
    for (size_t index = 0; index < program_.outputs.size(); ++index) {
      const Argument& output = program_.outputs[index];
      if (output_specs()[index]["user_output"].is_null() || output.kind == Argument::kNone) continue;
      const Operation returning{.arguments = {{"value", output}}};
      const OpCall call(graph_, returning, "return",
                        [&](const Argument& tensor) { return variables_.read(tensor); });
      add_output(str("output_{}", signature_.outputs.size()), call.self());
    }
    for (const Changed& input : changed_inputs_)
      add_output(input.name,
                 final_value(input, element_type_numbered((*input.tensor->description)["dtype"])));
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
      if (port.is_wide) add_result(port.name + ".high", graph_.high_words(entries_[0].results[index]));
    }
  }

  void declare_conditions() {
    for (const Condition& condition : graph_.conditions) {
      if (const auto unknown = graph_.symbols.first_unknown(condition.holds)) {
        refuse("asserts {:.200}, and Ingot cannot tell what {} is. Export that size as a static one",
               condition.holds.text(), *unknown);
      }
    }
    signature_.conditions = graph_.conditions;
  }

  const Archive& archive_;
  const Program program_;
  Graph graph_;
  Variables variables_;
  Signature signature_;
  std::vector<Graph::Entry> entries_{{Signature::kForward}};
  std::map<std::string, const Argument*> new_values_;
  std::vector<Changed> changed_inputs_;
  std::vector<Changed> buffers_;
};

}  // namespace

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
