#include "compiler/nn/experts.h"

#include "ir/ops/linear.h"

namespace ingot::nn {

void Experts::add_routed(const Scope& experts, const Scope& router, int64_t count) {
  const auto name_of = [&](const std::string& child) {
    return experts.find(child) ? child : child + ".weight";
  };
  const auto stacked = [&](const std::string& child, int64_t rows, int64_t columns) {
    return experts.require(name_of(child), {count, rows, columns})->as_matrix();
  };
  if (!experts.find(name_of("down_proj"))) {
    routers_.push_back(router.require("weight", {count, width_}));
    for (int64_t index = 0; index < count; ++index)
      std::tie(ups_.emplace_back(), downs_.emplace_back()) = matrices_of(experts[index]);
    return;
  }
  const Source downs = stacked("down_proj", width_, hidden_);
  if (experts.find(name_of("gate_proj"))) {
    const Source gates = stacked("gate_proj", hidden_, width_);
    return add_routed(interleaved(gates, stacked("up_proj", hidden_, width_)), downs, router, count);
  }
  // Each expert has its gate's rows first, and `gated` wants them in pairs with the others.
  const auto paired = [hidden = hidden_](int64_t row) {
    const int64_t within = row % (2 * hidden);
    return row - within + within / 2 + within % 2 * hidden;
  };
  add_routed(permuted(stacked("gate_up_proj", 2 * hidden_, width_), paired), downs, router, count);
}

void Experts::add_routed(Source ups, Source downs, const Scope& router, int64_t count) {
  routers_.push_back(router.require("weight", {count, width_}));
  ups_.push_back(std::move(ups));
  downs_.push_back(std::move(downs));
}

bool Experts::add_shared(const Scope& expert, const Scope& gate) {
  const auto [up, down] = matrices_of(expert);
  const Source router = gate.require("weight", {1, width_});
  const auto differ = [](const Source& a, const Source& b) {
    return a->default_format() != b->default_format() &&
           (a->default_format().is_quantized() || b->default_format().is_quantized());
  };
  if (differ(up, ups_[0]) || differ(down, downs_[0]) || differ(router, routers_[0])) return false;
  routers_.push_back(router);
  ups_.push_back(up);
  downs_.push_back(down);
  ++shared_;
  return true;
}

void Experts::add_biases(Source ups, Source downs, Source router) {
  up_biases_ = std::move(ups);
  down_biases_ = std::move(downs);
  router_bias_ = std::move(router);
}

std::pair<Source, Source> Experts::matrices_of(const Scope& expert) const {
  const Source gate = expert.require("gate_proj.weight", {hidden_, width_});
  return {interleaved(gate, expert.require("up_proj.weight", {hidden_, width_})),
          expert.require("down_proj.weight", {width_, hidden_})};
}

Array Experts::bias_of(std::string_view child, const Source& values) const {
  return values ? layer_.graph().constant(layer_.name(child), values->all_floats()) : Array{};
}

Experts::Routes Experts::route(Array x, op::Route options, Array bias) const {
  Graph& graph = layer_.graph();
  const Array router = graph.weight(layer_.name("router.weight"), concatenated(routers_), true);
  const Array logits = graph.apply(op::Linear{}, {x, router, bias_of("router.bias", router_bias_)});
  options.shared = shared_;
  const Array experts = graph.apply(options, {logits, bias});
  return {experts, {&graph, graph.function().nodes.back().outputs[1]}};
}

Array Experts::apply(Array x, const Routes& routes, Array residual) const {
  Graph& graph = layer_.graph();
  return graph.apply(
      op::Mixture{activation_},
      {x, routes.experts, routes.weights,
       graph.weight(layer_.name("experts.gate_up_proj"), concatenated(ups_), true),
       graph.weight(layer_.name("experts.down_proj"), concatenated(downs_), true), residual,
       bias_of("experts.gate_up_proj_bias", up_biases_), bias_of("experts.down_proj_bias", down_biases_)});
}

}  // namespace ingot::nn
