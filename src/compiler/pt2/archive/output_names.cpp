#include "compiler/pt2/archive/output_names.h"

#include "base/error.h"

namespace ingot::pt2 {
namespace {

// A dict and transformers' outputs have their keys as the context. A named tuple has only its type's name
// there.
Json keys_of(const Json& tree, const Json& named_tuples) {
  const Json& context = tree["context"];
  if (!context.is_string()) return context;
  const std::string& text = context.as_string("a context");
  if (tree["type"] == Json("collections.namedtuple")) return named_tuples[text]["field_names"];
  if (!text.starts_with('[')) return {};
  Json keys = Json::parse(text, "the names of the outputs");
  // A dataclass lists its fields, and then those that are None.
  const Json::Array& list = keys.as_array("keys");
  return !list.empty() && list[0].is_array() ? list[0] : keys;
}

void add_leaves(const Json& tree, const Json& named_tuples, const std::string& path, bool is_named,
                std::vector<std::string>& names) {
  if (tree["type"].is_null()) return names.push_back(is_named ? path.substr(1) : "");
  const Json::Array& children = tree["children_spec"].as_array("the outputs");
  const Json keys = keys_of(tree, named_tuples);
  const bool has_keys = keys.is_array() && keys.as_array("keys").size() == children.size();
  for (size_t index = 0; index < children.size(); ++index) {
    const Json key = has_keys ? keys.as_array("keys")[index] : Json(index);
    add_leaves(children[index], named_tuples,
               str("{}.{:.200}", path, key.is_string() ? key.as_string("a key") : key.dump()),
               is_named || has_keys, names);
  }
}

}  // namespace

std::vector<std::string> output_names(const Json& program) {
  const Json &module = program["graph_module"], &calls = module["module_call_graph"];
  std::vector<std::string> names;
  if (!calls.is_array() || calls.as_array("calls").empty()) return names;
  const Json& text = calls.as_array("calls")[0]["signature"]["out_spec"];
  if (!text.is_string()) return names;
  const Json spec = Json::parse(text.as_string("a structure"), "the structure of the outputs");
  for (const Json& tree : spec.as_array("a structure")) {
    if (tree.is_object()) add_leaves(tree, module["treespec_namedtuple_fields"], "", false, names);
  }
  return names;
}

}  // namespace ingot::pt2
