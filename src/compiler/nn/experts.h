#pragma once

#include "compiler/nn/builder.h"
#include "ir/ops/mixture.h"

namespace ingot::nn {

// Gathers a layer's SwiGLU experts and their router into the matrices of op::Mixture.
class Experts {
 public:
  Experts(Scope layer, int64_t width, int64_t hidden)
      : layer_(std::move(layer)), width_(width), hidden_(hidden) {}

  // `experts` holds the stacked gate_up_proj and down_proj, or else a numbered scope for each expert.
  void add_routed(const Scope& experts, const Scope& router, int64_t count);
  // After the routed ones.
  void add_shared(const Scope& expert, const Scope& gate);

  // residual + the experts' answer to x. The shared experts are added to the `route`.
  Array apply(Array x, op::Route route, Array residual, Array bias = {}) const;

 private:
  void add_expert(const Scope& expert);

  Scope layer_;
  int64_t width_;
  int64_t hidden_;
  int shared_ = 0;
  std::vector<Source> routers_, ups_, downs_;
};

}  // namespace ingot::nn
