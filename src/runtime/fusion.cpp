#include "runtime/fusion.h"

#include "ir/rewrite.h"
#include "runtime/fused_ops.h"

namespace ingot {
namespace {

using op::FusedAttention;
using op::FusedLinear;

const Node* sole_reader(const Uses& uses, const Node& node) {
  const auto& readers = uses.readers(node.outputs[0]);
  return readers.size() == 1 ? readers[0] : nullptr;
}

// Moves `last` on over an activation, if that is its only reader.
op::Activation absorb_activation(const Uses& uses, const Node*& last) {
  const Node* next = sole_reader(uses, *last);
  const auto unary = match<op::Unary>(next);
  if (!unary || unary->scale != 1 || unary->shift != 0) return op::Activation::kNone;
  last = next;
  return unary->activation;
}

// Returns the fused node, and sets `last` to the last node that it covers, whose place it takes.
Node fuse_around(const Function& function, const Uses& uses, const Node& linear,
                 const std::vector<bool>& taken, const Node*& last) {
  const auto type = [&](ValueId id) -> const Type& { return function.values[id].type; };
  FusedLinear fused;
  std::vector<ValueId> inputs = linear.inputs;
  inputs.resize(FusedLinear::kInputs, kAbsent);

  // Each of a few products works a norm out for itself sooner than it would wait for it.
  const Node* before = uses.producer(linear.inputs[0]);
  const bool feeds_only_products =
      std::ranges::all_of(uses.readers(linear.inputs[0]),
                          [](const Node* reader) { return match<op::Linear>(reader).has_value(); });
  if (const auto norm = match<op::Norm>(before);
      norm && feeds_only_products &&
      type(before->inputs[1]).shape.back() == type(before->inputs[0]).shape.back()) {
    fused.norm = *norm;
    inputs[FusedLinear::kX] = before->inputs[0];
    inputs[FusedLinear::kGain] = before->inputs[1];
    inputs[FusedLinear::kShift] = input_or_absent(*before, 2);
  }

  last = &linear;
  const Node* next = sole_reader(uses, *last);
  if (const auto gated = match<op::Gated>(next)) {
    fused.activation = gated->activation;
    fused.gated = true;
    last = next;
  } else {
    fused.activation = absorb_activation(uses, last);
  }

  next = sole_reader(uses, *last);
  if (const auto sum = match<op::Binary>(next); sum && sum->arithmetic == op::Arithmetic::kAdd &&
                                                type(next->inputs[0]) == type(next->inputs[1]) &&
                                                !taken[next - function.nodes.data()]) {
    inputs[FusedLinear::kResidual] = next->inputs[next->inputs[0] == last->outputs[0] ? 1 : 0];
    last = next;
  }
  return {FusedLinear::kName, inputs, last->outputs, to_attributes(fused)};
}

// Both start at `last`, and move it to the last node that they cover.
std::optional<Node> fuse_convolution(const Function& function, const Uses& uses, const Node*& last) {
  std::vector<ValueId> inputs = last->inputs;
  ValueId& x = inputs[FusedLinear::kX];
  if (function.values[x].type.shape.size() != 4 || inputs[FusedLinear::kGain] != kAbsent) return std::nullopt;
  op::FusedConvolution fused{{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}},
                             from_attributes<FusedLinear>(last->attributes)};
  const auto patches = match<op::Patches>(uses.private_producer(x));
  if (patches) std::tie(fused.window, x) = std::pair(patches->window, uses.producer(x)->inputs[0]);
  if (inputs[FusedLinear::kResidual] != kAbsent) fused.after = absorb_activation(uses, last);
  if (!patches && fused.after == op::Activation::kNone) return std::nullopt;
  return Node{op::FusedConvolution::kName, inputs, last->outputs, to_attributes(fused)};
}

std::optional<Node> fuse_pool(const Function& function, const Uses& uses, const Node*& last) {
  const auto pool = match<op::Pool>(last);
  if (!pool) return std::nullopt;
  std::vector<ValueId> inputs = last->inputs;
  inputs.resize(op::FusedPool::kInputs, kAbsent);
  const Node* next = sole_reader(uses, *last);
  if (const auto sum = match<op::Binary>(next);
      sum && sum->arithmetic == op::Arithmetic::kAdd &&
      function.values[next->inputs[1]].type.shape ==
          Sizes{function.values[last->outputs[0]].type.shape.back()}) {
    inputs[op::FusedPool::kBias] = next->inputs[1];
    last = next;
  }
  const op::FusedPool fused{*pool, absorb_activation(uses, last)};
  return Node{op::FusedPool::kName, inputs, last->outputs, to_attributes(fused)};
}

// Steps `id` back over a slice, and returns the column at which the slice starts.
int64_t absorb_slice(const Uses& uses, ValueId& id) {
  const Node* producer = uses.producer(id);
  const auto slice = match<op::Slice>(producer);
  if (!slice) return 0;
  id = producer->inputs[0];
  return slice->start;
}

Node fuse_into(const Module& module, const Function& function, const Uses& uses, const Node& node) {
  FusedAttention fused;
  std::vector<ValueId> inputs = node.inputs;
  if (const auto attention = match<op::Attention>(&node)) {
    fused.attention = *attention;
  } else {
    inputs.insert(inputs.begin(), kAbsent);
  }
  inputs.resize(FusedAttention::kInputs, kAbsent);
  ValueId& q = inputs[FusedAttention::kQ];
  ValueId& k = inputs[FusedAttention::kK];
  const int head_size = module.states[node.state].head_size;

  // Steps q and k back together over two nodes of one op that `fits`, and returns both.
  const auto absorb_pair = [&](auto fits) -> std::optional<std::pair<const Node*, const Node*>> {
    const Node* of_q = uses.private_producer(q);
    const Node* of_k = uses.private_producer(k);
    if (of_q == nullptr || of_k == nullptr || !fits(*of_q) || !fits(*of_k)) return std::nullopt;
    if (of_q->attributes != of_k->attributes) return std::nullopt;
    q = of_q->inputs[0];
    k = of_k->inputs[0];
    return std::pair(of_q, of_k);
  };
  const auto is_rope = [&](const Node& candidate) {
    const auto rope = match<op::Rope>(&candidate);
    return rope && rope->head_size == head_size &&
           candidate.inputs[1] == input_or_absent(*uses.producer(q), 1);
  };
  const auto is_head_norm = [&](const Node& candidate) {
    const auto norm = match<op::Norm>(&candidate);
    return norm && !norm->centred && input_or_absent(candidate, 2) == kAbsent &&
           function.values[candidate.inputs[1]].type.shape[0] == head_size;
  };
  if (const auto ropes = absorb_pair(is_rope)) inputs[FusedAttention::kRotary] = ropes->first->inputs[1];
  if (const auto norms = absorb_pair(is_head_norm)) {
    fused.epsilon = from_attributes<op::Norm>(norms->first->attributes).epsilon;
    inputs[FusedAttention::kQGain] = norms->first->inputs[1];
    inputs[FusedAttention::kKGain] = norms->second->inputs[1];
  }
  fused.q_start = absorb_slice(uses, q);
  fused.k_start = absorb_slice(uses, k);
  fused.v_start = absorb_slice(uses, inputs[FusedAttention::kV]);
  return {FusedAttention::kName, inputs, node.outputs, to_attributes(fused), node.state};
}

}  // namespace

void fuse_linears(Function& function) {
  const Uses uses(function);
  std::vector<Node> nodes = function.nodes;
  std::vector<bool> taken(nodes.size());
  for (const Node& node : function.nodes) {
    if (node.op != op::Linear::kName) continue;
    const Node* last = nullptr;
    Node fused = fuse_around(function, uses, node, taken, last);
    nodes[last - function.nodes.data()] = std::move(fused);
    taken[last - function.nodes.data()] = true;
  }
  function.nodes = std::move(nodes);
  remove_dead_nodes(function);
}

void fuse_convolutions(Function& function) {
  const Uses uses(function);
  std::vector<Node> nodes = function.nodes;
  for (const Node& node : function.nodes) {
    const Node* last = &node;
    std::optional<Node> fused = node.op == FusedLinear::kName ? fuse_convolution(function, uses, last)
                                                              : fuse_pool(function, uses, last);
    if (fused) nodes[last - function.nodes.data()] = *std::move(fused);
  }
  function.nodes = std::move(nodes);
  remove_dead_nodes(function);
}

void fuse_attention(const Module& module, Function& function) {
  const Uses uses(function);
  for (Node& node : function.nodes) {
    if (node.op == op::Attention::kName || node.op == op::Remember::kName) {
      node = fuse_into(module, function, uses, node);
    }
  }
  remove_dead_nodes(function);
}

}  // namespace ingot
