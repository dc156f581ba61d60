#include "runtime/split/tensor_split.h"

#include "ir/rewrite.h"
#include "runtime/fused_ops.h"
#include "runtime/split/axes.h"

namespace ingot {
namespace {

class FunctionCutter {
 public:
  FunctionCutter(TensorSplit& split, const SplitAxes& axes, size_t index, int ways)
      : split_(split), axes_(axes), index_(index), function_(split.module.functions[index]), ways_(ways) {}

  void run() {
    for (size_t id = 0; id < function_.values.size(); ++id) {
      Value& value = function_.values[id];
      if (value.weight >= 0) {
        const Shape& shape = split_.module.weights[value.weight].shape;
        value.type.shape.assign(shape.begin(), shape.end());
      } else if (const Bands* bands = axes_.of_value(index_, static_cast<ValueId>(id))) {
        value.type.shape.back() = share_width(*bands);
      }
    }
    for (Node& node : std::exchange(function_.nodes, {})) add(std::move(node));
  }

 private:
  void add(Node node) {
    const bool is_cut = !node.outputs.empty() && axes_.of_value(index_, node.outputs[0]) != nullptr;
    if (auto slice = match<op::Slice>(&node); slice && is_cut) {
      Bands before;
      for (const Band& band : *axes_.of_value(index_, node.inputs[0])) {
        if (whole_width(before) < slice->start) before.push_back(band);
      }
      node.attributes = to_attributes(
          op::Slice{share_width(before), share_width(*axes_.of_value(index_, node.outputs[0]))});
    } else if (auto delta = match<op::GatedDelta>(&node); delta && is_cut) {
      delta->heads /= ways_;
      delta->key_heads /= ways_;
      node.attributes = to_attributes(*delta);
    } else if (match<op::Linear>(&node) && gives_terms(node.inputs[1])) {
      const ValueId bias = input_or_absent(node, 2);
      return add_with_sum(std::move(node), bias, kAbsent);
    } else if (match<op::Mixture>(&node) && gives_terms(node.inputs[op::Mixture::kDown])) {
      node.inputs.resize(op::Mixture::kInputs, kAbsent);
      const ValueId bias = node.inputs[op::Mixture::kDownBias];
      const ValueId residual = std::exchange(node.inputs[op::Mixture::kResidual], kAbsent);
      return add_with_sum(std::move(node), bias, residual);
    }
    function_.nodes.push_back(std::move(node));
  }

  bool gives_terms(ValueId matrix) const {
    return axes_.of_weight(function_.values[matrix].weight, 1) != nullptr;
  }

  void add_with_sum(Node node, ValueId bias, ValueId residual) {
    if (bias != kAbsent) split_.cuts[function_.values[bias].weight].kind = Cut::Kind::kFirstWay;
    const ValueId result = node.outputs[0];
    const auto another = [&] {
      function_.values.push_back({.type = function_.values[result].type});
      return static_cast<ValueId>(function_.values.size()) - 1;
    };
    const ValueId term = node.outputs[0] = another(), sum = residual != kAbsent ? another() : result;
    function_.nodes.push_back(std::move(node));
    function_.nodes.push_back({op::AllReduce::kName, {term}, {sum}});
    if (residual != kAbsent)
      function_.nodes.push_back({op::Binary::kName, {residual, sum}, {result}, to_attributes(op::Binary{})});
  }

  TensorSplit& split_;
  const SplitAxes& axes_;
  size_t index_;
  Function& function_;
  int ways_;
};

}  // namespace

int64_t bytes_of_weights(const Module& module) {
  int64_t bytes = 0;
  for (const Weight& weight : module.weights) bytes += weight.bytes();
  return bytes;
}

TensorSplit::TensorSplit(const Module& whole, int ways) : module(whole), cuts(whole.weights.size()) {
  const SplitAxes axes(whole, ways);
  for (size_t index = 0; index < cuts.size(); ++index) {
    if (const Bands* rows = axes.of_weight(index, 0)) cuts[index] = {Cut::Kind::kRows, *rows};
    if (const Bands* columns = axes.of_weight(index, 1)) cuts[index] = {Cut::Kind::kColumns, *columns};
    module.weights[index] = describe_share(whole.weights[index], cuts[index]);
  }
  for (size_t index = 0; index < module.states.size(); ++index) {
    const Bands* bands = axes.of_state(index);
    if (bands == nullptr) continue;
    State& state = module.states[index];
    state.slot_floats = state.slot_floats / whole_width(*bands) * share_width(*bands);
    if (state.is_paged()) state.kv_heads = static_cast<int>(share_width(*bands));
  }
  for (size_t index = 0; index < module.functions.size(); ++index)
    FunctionCutter(*this, axes, index, ways).run();
}

int64_t room_as_one_device(const Module& whole, int ways, int64_t bytes) {
  const Module share = TensorSplit(whole, ways).module;
  double most_of_state = 1.0 / ways;
  for (size_t index = 0; index < whole.states.size(); ++index) {
    const auto size = [index](const Module& module) {
      return static_cast<double>(module.states[index].page_bytes() + module.states[index].slot_bytes());
    };
    most_of_state = std::max(most_of_state, size(share) / size(whole));
  }
  return bytes_of_weights(whole) +
         static_cast<int64_t>(static_cast<double>(bytes - bytes_of_weights(share)) / most_of_state);
}

}  // namespace ingot
