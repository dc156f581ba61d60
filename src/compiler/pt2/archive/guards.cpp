#include "compiler/pt2/archive/guards.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace ingot::pt2 {
namespace {

// The keys, indices and attributes that lead from the model's arguments to one input.
using Steps = std::vector<std::string>;

bool take(std::string_view& code, std::string_view start) {
  if (!code.starts_with(start)) return false;
  code.remove_prefix(start.size());
  return true;
}

std::string take_word(std::string_view& code) {
  const auto is_in_word = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
  };
  std::string word(code.begin(), std::ranges::find_if_not(code, is_in_word));
  code.remove_prefix(word.size());
  return word;
}

// What follows a '['.
std::string take_key(std::string_view& code) {
  const std::string_view quote = code.substr(0, 1);
  std::string key;
  if (take(code, "'") || take(code, "\"")) {
    for (; code.size() > 1 && !take(code, quote); code.remove_prefix(1)) {
      take(code, "\\");
      key += code[0];
    }
  } else {
    key = take_word(code);
  }
  if (!take(code, "]")) refuse("a key is neither a string nor a number");
  return key;
}

// Stops before a call of a method.
Steps take_steps(std::string_view& code) {
  for (Steps steps;;) {
    if (take(code, "[")) {
      steps.push_back(take_key(code));
      continue;
    }
    std::string_view rest = code;
    if (!take(rest, ".")) return steps;
    std::string attribute = take_word(rest);
    if (rest.starts_with('(')) return steps;
    steps.push_back(std::move(attribute));
    code = rest;
  }
}

class GuardReader {
 public:
  GuardReader(const Json& program, const std::vector<const Argument*>& inputs, const Symbols& symbols)
      : module_(program["graph_module"]), inputs_(inputs), symbols_(symbols) {
    const Json& signature = module_["module_call_graph"].as_array("the modules").at(0)["signature"];
    const Json tree = Json::parse(signature["in_spec"].as_string("the inputs' tree"), "the inputs' tree");
    const Json::Array& names = signature["forward_arg_names"].as_array("the arguments' names");
    auto name = names.begin();
    // The positional arguments, and then those with keywords.
    for (const Json& group : children_of(tree.as_array("the inputs' tree").at(1))) {
      for (const Json& argument : children_of(group)) {
        if (name == names.end()) refuse("an argument has no name");
        add_leaves(argument, {name++->as_string("an argument's name")});
      }
    }
    if (paths_.size() != inputs_.size()) refuse("the inputs do not match their tree");
  }

  Formula read(std::string_view code) const {
    std::string plain;
    for (size_t at = code.find("L["); at != std::string_view::npos; at = code.find("L[")) {
      plain += code.substr(0, at);
      code.remove_prefix(at + 1);
      plain += "(" + take_number(code).text() + ")";
    }
    Formula holds = read_code(plain + std::string(code));
    if (const auto unknown = symbols_.first_unknown(holds)) refuse("{:.40} is unknown", *unknown);
    return holds;
  }

 private:
  static const Json::Array& children_of(const Json& node) {
    return node["children_spec"].as_array("children");
  }

  // Null for a sequence.
  Json keys_of(const Json& node) const {
    if (node["context"].is_object()) return node["context"]["dict_context"];  // of a defaultdict
    const std::string& context = node["context"].as_string("a context");
    if (node["type"] == Json("collections.namedtuple"))
      return module_["treespec_namedtuple_fields"][context]["field_names"];
    if (!context.starts_with('[')) return {};
    // A dataclass lists its fields, and then those that are None.
    const Json keys = Json::parse(context, "the inputs' tree");
    const Json::Array& list = keys.as_array("keys");
    return !list.empty() && list[0].is_array() ? list[0] : keys;
  }

  void add_leaves(const Json& node, Steps steps) {
    if (node["type"].is_null()) return paths_.push_back(std::move(steps));
    const Json keys = keys_of(node);
    const Json::Array& children = children_of(node);
    const bool has_keys = keys.is_array() && keys.as_array("keys").size() == children.size();
    steps.emplace_back();
    for (size_t index = 0; index < children.size(); ++index) {
      const Json key = has_keys ? keys.as_array("keys")[index] : Json(index);
      steps.back() = key.is_string() ? key.as_string("a key") : key.dump();
      add_leaves(children[index], steps);
    }
  }

  const Argument& input_at(const Steps& steps) const {
    std::vector<Steps> spellings = {steps};
    if (steps.size() > 1) {
      // The archive calls *args[0] "args_0", and **kwargs['mask'] "mask".
      const Steps as_keyword(steps.begin() + 1, steps.end());
      spellings.push_back(as_keyword);
      spellings.back()[0] = steps[0] + "_" + steps[1];
      spellings.push_back(as_keyword);
    }
    for (const Steps& spelling : spellings) {
      if (std::ranges::count(paths_, spelling) == 1)
        return *inputs_[std::ranges::find(paths_, spelling) - paths_.begin()];
    }
    // Strict export numbers them.
    for (size_t index = 0; index < inputs_.size(); ++index) {
      if (steps == Steps{"flat_args", std::to_string(index)}) return *inputs_[index];
    }
    refuse("it names no input");
  }

  // What follows an 'L'.
  Formula take_number(std::string_view& code) const {
    const Argument& input = input_at(take_steps(code));
    if (input.kind == Argument::kNumber) return input.number;
    if (input.kind == Argument::kSymbolic) return symbols_.read(*input.description);
    if (input.kind == Argument::kTensor && take(code, ".storage_offset()")) return 0;
    const char* list = take(code, ".size()[") ? "sizes" : take(code, ".stride()[") ? "strides" : nullptr;
    if (list == nullptr) refuse("it asks for more than a size");
    return symbols_.read(input, list).at(Formula::parse(take_key(code)).evaluate_whole({}));
  }

  const Json& module_;
  const std::vector<const Argument*>& inputs_;
  const Symbols& symbols_;
  std::vector<Steps> paths_;  // of each input
};

[[noreturn]] void refuse_guard(const Json& guard, std::string_view why) {
  refuse("holds only where {:.200}, which Ingot cannot check ({}). Export those sizes as static ones",
         guard.dump(), why);
}

}  // namespace

std::vector<Condition> read_guards(const Json& program, const std::vector<const Argument*>& inputs,
                                   const Symbols& symbols) {
  std::vector<Condition> conditions;
  if (program["guards_code"].is_null()) return conditions;
  std::optional<GuardReader> reader;
  for (const Json& guard : program["guards_code"].as_array("the guards")) {
    try {
      if (!reader) reader.emplace(program, inputs, symbols);
      const Formula holds = reader->read(guard.as_string("a guard"));
      if (holds == 0) refuse("it never holds");
      if (!holds.constant()) conditions.push_back({holds});
    } catch (const InputError& error) {
      refuse_guard(guard, error.what());
    } catch (const std::out_of_range&) {
      refuse_guard(guard, "it does not fit the inputs");
    }
  }
  return conditions;
}

}  // namespace ingot::pt2
