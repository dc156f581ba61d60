#include "compiler/models/decoder_parts.h"

#include "artifact/task_kind.h"
#include "compiler/nn/layers.h"

namespace ingot {

using nn::Array;
using nn::Scope;

DecoderInputs::DecoderInputs(nn::Builder& builder) : graph(builder.function("forward")) {
  const Dim tokens = graph.symbol("tokens", INT32_MAX);
  const Dim outputs = graph.symbol("outputs", INT32_MAX);
  ids = graph.input("tokens", {DType::kI32, {tokens}});
  positions = graph.input("positions", {DType::kI32, {tokens}});
  output_rows = graph.input("output_rows", {DType::kI32, {outputs}});
}

void check_heads(const Config& config, int64_t heads, int64_t kv_heads, int64_t head_size) {
  if (heads % kv_heads != 0) config.reject("num_key_value_heads", "a divisor of num_attention_heads");
  if (head_size % 2 != 0 || head_size > kLargestHead)
    config.reject("head_dim", str("an even size of at most {}", kLargestHead));
}

std::optional<bool> is_layer_of(std::string_view kind, const Config& config, int64_t layer) {
  const Json::Array types = config.list("layer_types");
  if (types.empty()) return std::nullopt;
  const Json type = layer < std::ssize(types) ? types[layer] : Json();
  if (type != Json(kind) && type != "full_attention") {
    config.reject("layer_types", str("full_attention or {} for each layer", kind));
  }
  return type == Json(kind);
}

Array strict_linear(const Scope& scope, Array x, int64_t features, bool bias) {
  if (!bias && scope.find("bias") &&
      !scope.graph().builder().checkpoint().spare.contains(scope.name("bias"))) {
    refuse(
        "{}: describes a model without {}, which the weights have. Check its model_type, attention_bias and "
        "mlp_bias",
        scope.graph().builder().checkpoint().config.origin(), scope.name("bias"));
  }
  return linear(scope, x, features, bias);
}

Array swiglu(const Scope& scope, Array x, int64_t hidden, bool inner_bias, bool outer_bias) {
  const Array gate = strict_linear(scope["gate_proj"], x, hidden, inner_bias);
  const Array up = strict_linear(scope["up_proj"], x, hidden, inner_bias);
  return strict_linear(scope["down_proj"], silu(gate) * up, x.width(), outer_bias);
}

Array add_experts_and_shared(const Scope& scope, const Config& config, Array x, Array residual,
                             const op::Route& route) {
  const int64_t hidden = config.size("moe_intermediate_size");
  const int64_t shared_hidden = config.size("shared_expert_intermediate_size");
  nn::Experts experts(scope, x.width(), hidden);
  experts.add_routed(scope["experts"], scope["gate"], config.size("num_experts"));
  if (shared_hidden != hidden || !experts.add_shared(scope["shared_expert"], scope["shared_expert_gate"])) {
    residual = residual + activate(linear(scope["shared_expert_gate"], x, 1), op::Activation::kSigmoid) *
                              swiglu(scope["shared_expert"], x, shared_hidden, false, false);
  }
  return experts.apply(x, experts.route(x, route), residual);
}

Json generation_task(int64_t context_limit) {
  return Json::Object{{"kind", name_of(TaskKind::kGenerate)}, {"context_limit", context_limit}};
}

}  // namespace ingot
