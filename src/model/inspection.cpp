#include "model/inspection.h"

#include <map>
#include <numeric>

#include "artifact/image_task.h"
#include "backends/registry.h"
#include "base/strings.h"
#include "ir/printer.h"
#include "runtime/memory_need.h"
#include "runtime/placement.h"
#include "tasks/call/callable.h"

namespace ingot {
namespace {

std::string format_of(const Weight& weight) {
  return weight.packing ? weight.packing->format.name() : to_string(weight.dtype);
}
std::string_view layout_of(const Weight& weight) {
  return weight.packing ? name_of(weight.packing->layout) : "dense";
}

Json::Array parts_of(const Weight& weight) {
  Json::Array parts;
  for (const auto& [name, rows] : weight.parts)
    parts.emplace_back(Json::Object{{"name", name}, {"rows", rows}});
  return parts;
}

std::vector<std::string> lenders_of(const Artifact& artifact) {
  std::vector<std::string> paths;
  for (const Lender& lender : artifact.lenders()) paths.push_back(lender.path.string());
  return paths;
}

// A vision tower's state is scratch, which grows with no sequence.
StateGrowth growth_of(const Artifact& artifact) {
  return state_growth(without_vision_tower(artifact).module);
}

int64_t parameters_of(const Module& module) {
  int64_t count = 0;
  for (const Weight& weight : module.weights) count += element_count(weight.shape);
  return count;
}

// The runs of nodes that lie on one device each, with state for a sequence of a usual length.
Json::Array placement_on(const std::string& device, const Module& module) {
  constexpr int64_t kUsualContext = 4096;
  const std::vector<int64_t> state =
      state_bytes(module, {.pages = std::vector(kMostStateGroups, kUsualContext / kPageTokens)});
  int64_t bytes = std::reduce(state.begin(), state.end());
  for (const Weight& weight : module.weights) bytes += weight.bytes();
  const std::unique_ptr<Backend> backend = open_backend({.device = device, .bytes_needed = bytes});
  const Placement placement(*backend, module, state, 0);
  Json::Array partitions;
  for (const Function& function : module.functions) {
    const std::vector<size_t> homes = placement.devices_of(function);
    for (size_t first = 0, last = 0; first < homes.size(); first = last) {
      std::set<std::string> ops;
      for (; last < homes.size() && homes[last] == homes[first]; ++last) ops.insert(function.nodes[last].op);
      partitions.emplace_back(Json::Object{{"function", function.name},
                                           {"device", placement.backend(homes[first]).description()},
                                           {"nodes", last - first},
                                           {"ops", Json::list(ops)}});
    }
  }
  return partitions;
}

Json to_json(const Artifact& artifact, const InspectOptions& options) {
  const Module& module = artifact.module();
  Json::Array weights;
  for (const Weight& weight : module.weights) {
    const Bytes contents = artifact.weights()[weights.size()];
    const bool is_borrowed = weight.packing && weight.packing->layout == Layout::kBorrowed;
    weights.emplace_back(Json::Object{
        {"name", weight.name},
        {"shape", Json::list(weight.shape)},
        {"format", format_of(weight)},
        {"layout", layout_of(weight)},
        {"offset", is_borrowed ? Json() : Json(contents.data() - artifact.file().bytes().data())},
        {"bytes", weight.bytes()},
        {"parts", parts_of(weight)},
        {"interleaved", weight.interleaved}});
    if (weight.packing && weight.packing->format.table)
      weights.back().set("table", Json::list(*weight.packing->format.table));
  }
  Json::Array functions;
  for (const Function& function : module.functions) {
    Json entry = Json::Object{
        {"name", function.name}, {"signature", signature(function)}, {"nodes", function.nodes.size()}};
    if (options.graph) entry.set("graph", to_string(function, module));
    functions.push_back(std::move(entry));
  }
  return Json::Object{{"file", artifact.file().path().string()},
                      {"bytes", artifact.file().bytes().size()},
                      {"borrows_from", Json::list(lenders_of(artifact))},
                      {"format_version", artifact.version()},
                      {"verified", options.verify},
                      {"task", artifact.task()},
                      {"assets", Json::list(artifact.asset_names())},
                      {"parameters", parameters_of(module)},
                      {"state_bytes_per_token", growth_of(artifact).per_token},
                      {"state_bytes_per_sequence", growth_of(artifact).per_sequence},
                      {"functions", std::move(functions)},
                      {"weights", std::move(weights)}};
}

std::string field(std::string_view label, std::string_view value) { return str("{:<15}{}\n", label, value); }

std::string ports_text(const Signature& signature) {
  std::string text;
  for (const Port& port : signature.inputs) text += field("input", to_string(port));
  for (const Port& port : signature.outputs) text += field("output", to_string(port));
  for (const Port& port : signature.buffers) text += field("buffer", to_string(port));
  for (const SymbolRange& symbol : signature.symbols) text += field("size", to_string(symbol));
  return text;
}

std::string summary_text(const Artifact& artifact) {
  const Module& module = artifact.module();
  std::string text = field("file", str("{}, {}, format version {}", artifact.file().path().string(),
                                       human_bytes(artifact.file().bytes().size()), artifact.version()));
  for (const auto& [key, value] : artifact.task().as_object("the task")) {
    if (!is_callable(artifact) || !value.is_array()) text += field(key, value.dump());
  }
  if (is_callable(artifact)) text += ports_text(Signature::from_json(artifact.task()));
  text += field("parameters", std::to_string(parameters_of(module)));
  std::map<std::string, int64_t> bytes_by_kind;
  for (const Weight& weight : module.weights) {
    bytes_by_kind[str("{} ({})", format_of(weight), layout_of(weight))] += weight.bytes();
  }
  for (const auto& [kind, bytes] : bytes_by_kind)
    text += field("weights", str("{} of {}", human_bytes(bytes), kind));
  for (const std::string& path : lenders_of(artifact)) text += field("borrows from", path);
  if (is_callable(artifact)) return text;
  const auto [per_token, fixed] = growth_of(artifact);
  text += field("state", str("{} a token{}", human_bytes(per_token),
                             fixed > 0 ? str(", and {} a sequence", human_bytes(fixed)) : ""));
  text += field("assets", artifact.asset_names().empty() ? "none" : join(artifact.asset_names(), ", "));
  for (const Function& function : module.functions) text += field("function", signature(function));
  return text;
}

std::string partition_text(const Json& partition) {
  std::vector<std::string> ops;
  for (const Json& op : partition["ops"].as_array("ops")) ops.emplace_back(op.as_string("an op"));
  return field("runs", str("{} nodes of {} on {}: {}", partition["nodes"].dump(),
                           partition["function"].as_string("function"),
                           partition["device"].as_string("device"), join(ops, ", ")));
}

std::string graph_text(const Artifact& artifact) {
  const Module& module = artifact.module();
  std::string text = "\n";
  for (const Weight& weight : module.weights)
    text += str("{:<14} {:<16} {}\n", format_of(weight), to_string(weight.shape), weight.name);
  for (const Function& function : module.functions) text += "\n" + to_string(function, module);
  if (!is_callable(artifact)) return text;
  const std::string statements = to_string(Signature::from_json(artifact.task()).statements);
  return statements.empty() ? text : str("{}\n{}{}()\n", text, statements, Signature::kForward);
}

}  // namespace

std::string inspect_model(const std::string& name, const ExportFlags& flags, const InspectOptions& options) {
  if (!options.device.empty()) check_device_spelling(options.device);
  const Artifact artifact(find_model(name, flags).artifact->file().path());
  if (options.verify) artifact.check_hashes();
  const Json::Array partitions =
      options.device.empty() ? Json::Array() : placement_on(options.device, artifact.module());
  if (options.json) {
    Json report = to_json(artifact, options);
    if (!options.device.empty()) report.set("placement", partitions);
    return report.dump() + "\n";
  }
  if (options.dot) return to_graphviz(artifact.module());
  std::string text = summary_text(artifact);
  for (const Json& partition : partitions) text += partition_text(partition);
  if (options.verify) text += field("verified", "every section matches its hash");
  return options.graph ? text + graph_text(artifact) : text;
}

}  // namespace ingot
