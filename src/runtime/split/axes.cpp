#include "runtime/split/axes.h"

#include <numeric>

#include "ir/ops.h"
#include "ir/rewrite.h"

namespace ingot {
namespace {

Bands repeated(const Bands& bands, int64_t times) {
  Bands all;
  for (int64_t i = 0; i < times; ++i) all.insert(all.end(), bands.begin(), bands.end());
  return all;
}

// Key heads may also be fewer than the ways, of which several then keep the same one.
void check_heads(int64_t heads, int64_t key_heads, bool may_repeat, int64_t ways) {
  const auto suits = [&](int64_t count) {
    return heads % count == 0 && (key_heads % count == 0 || (may_repeat && count % key_heads == 0));
  };
  if (suits(ways)) return;
  std::string counts;
  for (int64_t count = 2; count <= std::min<int64_t>(heads, 16); ++count) {
    if (suits(count)) counts += str("{}{}", counts.empty() ? "" : " or ", count);
  }
  refuse("{} devices cannot share {} heads with {} key heads evenly. Use {}--split layers", ways, heads,
         key_heads, counts.empty() ? "" : counts + " devices, or ");
}

}  // namespace

SplitAxes::SplitAxes(const Module& module, int ways)
    : module_(module), ways_(ways), states_start_(2 * module.weights.size()) {
  size_t count = states_start_ + module.states.size();
  for (const Function& function : module.functions)
    value_starts_.push_back(std::exchange(count, count + function.values.size()));
  parents_.resize(count);
  std::iota(parents_.begin(), parents_.end(), 0);
  is_whole_.resize(count);
  bands_.resize(count);

  for (const Function& function : module.functions) {
    for (const ValueId id : function.inputs) keep_whole(axis_of(id));
    for (const ValueId id : function.outputs) keep_whole(axis_of(id));
    for (size_t index = function.nodes.size(); index-- > 0;) visit(function.nodes[index]);
    ++function_;
  }
  for (Axis axis = 0; axis < count; ++axis) {
    if (bands_[axis].empty()) keep_whole(axis);
  }
  // A product's terms must be added up before its results can be shared out again.
  for (size_t weight = 0; weight < module.weights.size(); ++weight) {
    if (of_weight(weight, 0) != nullptr && of_weight(weight, 1) != nullptr) keep_whole(2 * weight);
  }
}

SplitAxes::Axis SplitAxes::stretch_of(Axis axis) const {
  while (parents_[axis] != axis) axis = parents_[axis] = parents_[parents_[axis]];
  return axis;
}

void SplitAxes::demand(Axis axis, const Bands& bands, Axis other) {
  const bool is_whole = is_whole_[stretch_of(axis)];
  parents_[stretch_of(axis)] = stretch_of(other);
  const bool is_uneven =
      std::ranges::any_of(bands, [](const Band& each) { return each.width % each.pieces != 0; });
  if (is_whole || is_uneven || (!bands_[axis].empty() && bands_[axis] != bands)) keep_whole(axis);
  bands_[axis] = bands;
}

SplitAxes::Axis SplitAxes::axis_of(ValueId id, size_t weight_axis) const {
  const int weight = module_.functions[function_].values[id].weight;
  return weight >= 0 ? 2 * static_cast<size_t>(weight) + weight_axis : value_starts_[function_] + id;
}

// Zero if it varies.
int64_t SplitAxes::width_of(ValueId id) const {
  const std::vector<Dim>& shape = module_.functions[function_].values[id].type.shape;
  return shape.empty() || !shape.back().is_constant() ? 0 : shape.back().fixed();
}

// Once all its readers have been visited. Slices must cover it without overlapping.
const Bands& SplitAxes::settled(ValueId id) {
  const Axis axis = axis_of(id);
  if (const auto slices = slices_.extract(axis)) {
    Bands all;
    for (const auto& [start, bands] : slices.mapped()) {
      if (start != whole_width(all)) keep_whole(axis);
      all.insert(all.end(), bands.begin(), bands.end());
    }
    demand(axis, all, axis);
  }
  if (whole_width(bands_[axis]) != width_of(id) || width_of(id) == 0) keep_whole(axis);
  return bands_[axis];
}

void SplitAxes::visit(const Node& node) {
  std::vector<size_t> known;
  if (match<op::Linear>(&node)) {
    known = visit_product(node);
  } else if (match<op::Mixture>(&node)) {
    known = visit_mixture(node);
  } else if (match<op::Attention>(&node) || match<op::Remember>(&node)) {
    known = visit_attention(node);
  } else if (match<op::GatedDelta>(&node) || match<op::CausalConv>(&node)) {
    known = visit_scan(node);
  } else {
    known = visit_features(node);
  }
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == kAbsent || std::ranges::count(known, index) > 0) continue;
    for (const size_t weight_axis : {0, 1}) keep_whole(axis_of(node.inputs[index], weight_axis));
  }
  if (!known.empty() && !match<op::Mixture>(&node)) return;
  for (const ValueId id : node.outputs) keep_whole(axis_of(id));
  if (node.state >= 0) keep_whole(states_start_ + node.state);
}

std::vector<size_t> SplitAxes::visit_product(const Node& node) {
  const Axis x = axis_of(node.inputs[0]), y = axis_of(node.outputs[0]);
  const Bands results = settled(node.outputs[0]), terms = {{width_of(node.inputs[0]), ways_}};
  demand(axis_of(node.inputs[1], 0), results, y);
  if (const ValueId bias = input_or_absent(node, 2); bias != kAbsent) {
    demand(axis_of(bias), results, y);
    if (axis_of(bias) >= states_start_) keep_whole(x);  // only a weight can be given to the first way alone
  }
  demand(x, terms, x);
  demand(axis_of(node.inputs[1], 1), terms, x);
  return {0, 1, 2};
}

std::vector<size_t> SplitAxes::visit_mixture(const Node& node) {
  using enum op::Mixture::Input;
  const auto shape_of = [&](size_t input) { return module_.weights[axis_of(node.inputs[input]) / 2].shape; };
  const int64_t hidden = shape_of(kDown)[1];
  const Axis columns = axis_of(node.inputs[kDown], 1);
  const Bands rows = repeated({{2 * hidden, ways_}}, shape_of(kUp)[0] / (2 * hidden));
  demand(columns, {{hidden, ways_}}, columns);
  demand(axis_of(node.inputs[kUp], 0), rows, columns);
  if (const ValueId bias = input_or_absent(node, kUpBias); bias != kAbsent)
    demand(axis_of(bias), rows, columns);
  const ValueId last_bias = input_or_absent(node, kDownBias);
  if (2 * hidden % (kPanelRows * ways_) != 0 || (last_bias != kAbsent && axis_of(last_bias) >= states_start_))
    keep_whole(columns);
  return {kUp, kDown, kUpBias};
}

std::vector<size_t> SplitAxes::visit_attention(const Node& node) {
  const State& state = module_.states[node.state];
  const Axis own = states_start_ + node.state;
  const bool attends = !node.outputs.empty();
  const int64_t heads = attends ? width_of(node.inputs[0]) / state.head_size : 0;
  if (attends) check_heads(heads, state.kv_heads, true, ways_);
  const int64_t pieces = std::min<int64_t>(ways_, state.kv_heads);
  demand(own, {{state.kv_heads, pieces}}, own);
  std::vector<Band> inputs = {{int64_t{state.kv_heads} * state.head_size, pieces},
                              {int64_t{state.kv_heads} * state.value_head_size(), pieces}};
  if (attends) {
    inputs = {{heads * state.head_size, ways_}, inputs[0], inputs[1], {heads, ways_}};
    settled(node.outputs[0]);
    demand(axis_of(node.outputs[0]), {{heads * state.value_head_size(), ways_}}, own);
  }
  std::vector<size_t> known;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == kAbsent) continue;
    if (index < inputs.size()) {
      demand(axis_of(node.inputs[index]), {inputs[index]}, own);
      known.push_back(index);
    } else if (module_.functions[function_].values[node.inputs[index]].type.shape.size() > 1) {
      keep_whole(own);  // a table by head
    }
  }
  return known;
}

std::vector<size_t> SplitAxes::visit_scan(const Node& node) {
  const Axis own = states_start_ + node.state, y = axis_of(node.outputs[0]);
  const Bands results = settled(node.outputs[0]);
  const auto demand_input = [&](size_t index, const Bands& bands) {
    demand(axis_of(node.inputs[index]), bands, y);
  };
  if (const auto conv = match<op::CausalConv>(&node)) {
    demand(own, results, y);
    demand_input(0, results);
    demand_input(1, repeated(results, conv->size));
    return {0, 1};
  }
  using enum op::GatedDelta::Input;
  const auto delta = from_attributes<op::GatedDelta>(node.attributes);
  check_heads(delta.heads, delta.key_heads, false, ways_);
  const Band keys{delta.key_width(), ways_}, values{delta.value_width(), ways_}, heads{delta.heads, ways_};
  demand(own, {heads}, y);
  demand(y, {values}, y);
  demand_input(kQkv, {keys, keys, values});
  demand_input(kZ, {values});
  demand_input(kBa, {heads, heads});
  demand_input(kRate, {heads});
  demand_input(kBias, {heads});
  return {kQkv, kZ, kBa, kRate, kBias};
}

std::vector<size_t> SplitAxes::visit_features(const Node& node) {
  if (node.outputs.size() != 1 || node.inputs.empty()) return {};
  const Axis y = axis_of(node.outputs[0]);
  Bands bands = settled(node.outputs[0]);
  std::vector<size_t> known = {0};
  int64_t together = 1;  // the features that must stay with each other
  if (const auto slice = match<op::Slice>(&node)) {
    const Axis x = axis_of(node.inputs[0]);
    demand(y, bands, x);
    if (slices_[x].emplace(slice->start, bands).first->second != bands) keep_whole(x);
    return known;
  }
  if (match<op::Gated>(&node)) {
    for (Band& band : bands) band.width *= 2;
  } else if (const auto rope = match<op::Rope>(&node)) {
    together = rope->head_size;
  } else if (match<op::Norm>(&node)) {
    together = width_of(node.inputs[1]);
  } else if (match<op::Binary>(&node)) {
    known = {0, 1};
    std::erase_if(known, [&](size_t index) { return width_of(node.inputs[index]) == 1; });
  } else if (!match<op::Unary>(&node) && !match<op::Math>(&node) && !match<op::TakeRows>(&node)) {
    return {};
  }
  for (const size_t index : known) {
    demand(axis_of(node.inputs[index]), bands, y);
    const Value& input = module_.functions[function_].values[node.inputs[index]];
    if (input.weight >= 0 && input.type.shape.size() != 1) keep_whole(y);
  }
  for (const Band& band : bands) {
    if (band.width / band.pieces % together != 0) keep_whole(y);
  }
  return known;
}

}  // namespace ingot
