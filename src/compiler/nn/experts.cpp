#include "compiler/nn/experts.h"

#include "ir/ops/linear.h"

namespace ingot::nn {

void Experts::add_routed(const Scope& experts, const Scope& router, int64_t count) {
  routers_.push_back(router.require("weight", {count, width_}));
  if (!experts.find("gate_up_proj")) {
    for (int64_t index = 0; index < count; ++index) add_expert(experts[index]);
    return;
  }
  // Each expert has its gate's rows first, and `gated` wants them in pairs with the others.
  ups_.push_back(permuted(experts.require("gate_up_proj", {count, 2 * hidden_, width_})->as_matrix(),
                          [hidden = hidden_](int64_t row) {
                            const int64_t within = row % (2 * hidden);
                            return row - within + within / 2 + within % 2 * hidden;
                          }));
  downs_.push_back(experts.require("down_proj", {count, width_, hidden_})->as_matrix());
}

void Experts::add_shared(const Scope& expert, const Scope& gate) {
  routers_.push_back(gate.require("weight", {1, width_}));
  add_expert(expert);
  ++shared_;
}

void Experts::add_expert(const Scope& expert) {
  const bool is_numbered = expert.find("w1.weight") != nullptr;  // as Mixtral has them
  const Source gate = expert.require(is_numbered ? "w1.weight" : "gate_proj.weight", {hidden_, width_});
  const Source up = expert.require(is_numbered ? "w3.weight" : "up_proj.weight", {hidden_, width_});
  ups_.push_back(interleaved(gate, converted(up, gate->format(), expert.path())));
  downs_.push_back(expert.require(is_numbered ? "w2.weight" : "down_proj.weight", {width_, hidden_}));
}

Array Experts::apply(Array x, op::Route route, Array residual, Array bias) const {
  Graph& graph = layer_.graph();
  const auto stacked = [&](std::string_view child, std::vector<Source> parts) {
    const std::string name = layer_.name(child);
    for (Source& part : parts) part = converted(part, parts[0]->format(), name);
    return graph.weight(name, concatenated(std::move(parts)), true);
  };
  const Array logits = graph.apply(op::Linear{}, {x, stacked("router.weight", routers_)});
  route.shared = shared_;
  const Array experts = graph.apply(route, {logits, bias});
  const Array weights{&graph, graph.function().nodes.back().outputs[1]};
  return graph.apply(op::Mixture{}, {x, experts, weights, stacked("experts.gate_up_proj", ups_),
                                     stacked("experts.down_proj", downs_), residual});
}

}  // namespace ingot::nn
