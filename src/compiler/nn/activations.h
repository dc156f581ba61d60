#pragma once

#include "compiler/readers/config.h"
#include "ir/ops/elementwise.h"

namespace ingot::nn {

// The activation under `key`, as transformers names it, or by its class in PyTorch.
inline op::Activation read_activation(const Config& config, std::string_view key,
                                      const std::string& fallback) {
  using enum op::Activation;
  constexpr std::pair<std::string_view, op::Activation> kKnown[] = {
      {"gelu", kGelu}, {"gelu_new", kGeluTanh}, {"gelu_fast", kGeluTanh}, {"gelu_pytorch_tanh", kGeluTanh},
      {"relu", kRelu}, {"silu", kSilu},         {"swish", kSilu},         {"Identity", kNone},
      {"GELU", kGelu}, {"ReLU", kRelu},         {"SiLU", kSilu},          {"Sigmoid", kSigmoid},
      {"Tanh", kTanh}};
  const std::string name = config.text(key, fallback);
  for (const auto& [known, activation] : kKnown) {
    if (name == known || (name.starts_with("torch.") && name.substr(name.rfind('.') + 1) == known))
      return activation;
  }
  config.reject(key, "GELU, ReLU, SiLU, Sigmoid, Tanh or Identity");
}

}  // namespace ingot::nn
