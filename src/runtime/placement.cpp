#include "runtime/placement.h"

#include <map>

#include "base/strings.h"
#include "runtime/fused_ops.h"

namespace ingot {
namespace {

// "model.layers.7." for a weight of that layer. A weight outside the numbered layers is alone with its bias.
std::string layer_of(const std::string& weight) {
  const size_t number = weight.find_first_of("0123456789");
  const size_t end = number == std::string::npos ? weight.rfind('.') : weight.find('.', number);
  return end == std::string::npos ? weight : weight.substr(0, end + 1);
}

std::vector<int> weights_of(const Function& function, const Node& node) {
  std::vector<int> weights;
  for (const ValueId id : node.inputs) {
    if (id != kAbsent && function.values[id].weight >= 0) weights.push_back(function.values[id].weight);
  }
  return weights;
}

struct Layer {
  std::string name;
  std::set<int> weights;
  std::set<int> states;
};

// In the order of their first use. A state belongs to the layer of the last weight before its first use.
std::vector<Layer> layers_of(const Module& module) {
  std::vector<Layer> layers(1);
  std::map<std::string, size_t> numbers;
  std::set<int> seen_states;
  size_t latest = 0;
  for (const Function& function : module.functions) {
    for (const Node& node : function.nodes) {
      for (const int weight : weights_of(function, node)) {
        const auto [entry, is_new] = numbers.emplace(layer_of(module.weights[weight].name), layers.size());
        if (is_new) layers.push_back({entry->first});
        layers[latest = entry->second].weights.insert(weight);
      }
      if (node.state >= 0 && seen_states.insert(node.state).second) layers[latest].states.insert(node.state);
    }
  }
  return layers;
}

// Whether the back end can run the node, as it is or fused.
bool can_run(const Backend& backend, const Node& node) {
  if (node.op == op::Reshape::kName || node.op == op::View::kName || backend.supports(node.op)) return true;
  if (node.op == op::Linear::kName) return backend.supports(op::FusedLinear::kName);
  return (node.op == op::Attention::kName || node.op == op::Remember::kName) &&
         backend.supports(op::FusedAttention::kName);
}

}  // namespace

Placement::Placement(Backend& first, const Module& module, const std::vector<int64_t>& state_bytes,
                     int64_t working_bytes)
    : module_(module),
      backends_{&first},
      layer_counts_(1),
      weight_homes_(module.weights.size()),
      state_homes_(module.states.size()) {
  if (!first.overflow) return;
  if (first.room) place_layers(state_bytes, working_bytes);
  place_nodes();
  if (first.room) *first.room -= taken_from_first_;
}

Placement::~Placement() {
  if (std::optional<int64_t>& room = backend(0).room) *room += taken_from_first_;
}

bool Placement::open_next() {
  if (!backends_.back()->overflow) return false;
  backends_.push_back(opened_.emplace_back(backends_.back()->overflow()).get());
  layer_counts_.push_back(0);
  return true;
}

void Placement::place_layers(const std::vector<int64_t>& state_bytes, int64_t working_bytes) {
  int64_t used = 0;
  const auto has_room_for = [&](int64_t bytes) {
    const std::optional<int64_t> room = backends_.back()->room;
    return !room || used + bytes + (working_bytes > 0 ? working_bytes : *room / 8) <= *room;
  };
  for (const Layer& layer : layers_of(module_)) {
    int64_t bytes = 0;
    for (const int weight : layer.weights) bytes += module_.weights[weight].bytes();
    for (const int state : layer.states) bytes += state_bytes[state];
    while (!has_room_for(bytes) && open_next()) used = 0;
    used += bytes;
    if (devices() == 1) taken_from_first_ = used;
    for (const int weight : layer.weights) weight_homes_[weight] = devices() - 1;
    for (const int state : layer.states) state_homes_[state] = devices() - 1;
    if (layer.name.find_first_of("0123456789") != std::string::npos) ++layer_counts_.back();
  }
}

void Placement::place_nodes() {
  for (const Function& function : module_.functions) {
    for (const Node& node : function.nodes) {
      while (!can_run(*backends_.back(), node) && open_next()) continue;
      if (node.state < 0) continue;
      // Every node that uses a state must run where it lies.
      size_t& home = state_homes_[node.state].emplace(device_of_state(node.state));
      while (!can_run(backend(home), node) && home + 1 < devices()) ++home;
    }
  }
  for (const Function& function : module_.functions) {
    const std::vector<size_t> homes = devices_of(function);
    for (size_t index = 0; index < homes.size(); ++index) {
      for (const int weight : weights_of(function, function.nodes[index]))
        held_.emplace(homes[index], weight);
    }
  }
}

bool Placement::holds_weight(size_t device, size_t weight) const {
  return devices() == 1 || held_.contains({device, weight});
}

std::optional<size_t> Placement::wanted_device(const Function& function, const Node& node) const {
  if (node.state >= 0) return device_of_state(node.state);
  const std::vector<int> weights = weights_of(function, node);
  if (weights.empty()) return std::nullopt;
  return weight_homes_[weights[0]];
}

std::vector<size_t> Placement::devices_of(const Function& function) const {
  std::vector<size_t> homes;
  size_t current = 0;
  for (const Node& node : function.nodes) {
    current = wanted_device(function, node).value_or(current);
    size_t home = current;
    while (!can_run(backend(home), node)) {
      if (++home == devices())
        refuse("{} cannot run '{}'. Use another --device", backend(0).description(), node.op);
    }
    homes.push_back(home);
  }
  return homes;
}

std::string Placement::description() const {
  if (devices() == 1) return backend(0).description();
  std::vector<std::set<std::string>> lacking(devices());
  for (const Function& function : module_.functions) {
    const std::vector<size_t> homes = devices_of(function);
    for (size_t index = 0; index < homes.size(); ++index) {
      const Node& node = function.nodes[index];
      if (!can_run(backend(0), node)) lacking[homes[index]].insert(node.op);
    }
  }
  const bool shares_layers = std::ranges::any_of(weight_homes_, [](size_t home) { return home > 0; });
  std::vector<std::string> parts;
  for (size_t device = 0; device < devices(); ++device) {
    std::string& part = parts.emplace_back(backend(device).description());
    if (shares_layers)
      part += str(" with {} layer{}", layer_counts_[device], layer_counts_[device] == 1 ? "" : "s");
    if (!lacking[device].empty())
      part += " for " + join({lacking[device].begin(), lacking[device].end()}, ", ");
  }
  return join(parts, "; ");
}

}  // namespace ingot
