// GPT-2: learned positions, LayerNorm, and a feed-forward part without a gate.
#include <cmath>

#include "compiler/models/decoder_parts.h"
#include "compiler/models/models.h"
#include "compiler/nn/layers.h"
#include "compiler/readers/transposed.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

// A linear whose matrix is stored as [inputs, outputs].
Array transposed_linear(const Scope& scope, Array x, int64_t features) {
  const std::string name = scope.name("weight");
  const Source stored = scope.require("weight", {x.width(), features});
  const Array matrix =
      scope.graph().weight(name, converted(transposed(stored), stored->format(), name), true);
  return scope.graph().apply(op::Linear{}, {x, matrix, scope.tensor("bias", {features})});
}

op::Activation read_activation(const Config& config) {
  const std::string name = config.text("activation_function", "gelu_new");
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast")
    return op::Activation::kGeluTanh;
  if (name == "relu") return op::Activation::kRelu;
  if (name == "silu" || name == "swish") return op::Activation::kSilu;
  if (name != "gelu") config.reject("activation_function", "a GELU, relu or silu");
  return op::Activation::kGelu;
}

Array self_attention(const Config& config, const Scope& scope, Array x, int64_t layer) {
  const int64_t width = x.width(), heads = config.size("n_head");
  if (width % heads != 0 || width / heads % 2 != 0 || width / heads > 256)
    config.reject("n_head", "heads of an even size of at most 256");
  const State state{.name = scope.path(),
                    .kv_heads = static_cast<int>(heads),
                    .head_size = static_cast<int>(width / heads)};
  float scale =
      config.flag("scale_attn_weights", true) ? 1 / std::sqrt(static_cast<float>(state.head_size)) : 1;
  if (config.flag("scale_attn_by_inverse_layer_idx")) scale /= static_cast<float>(layer + 1);
  for (const char* mask : {"bias", "masked_bias"}) scope.graph().builder().ignore(scope.name(mask));

  const Array qkv = transposed_linear(scope["c_attn"], x, 3 * width);
  const Array q = slice(qkv, 0, width), k = slice(qkv, width, width), v = slice(qkv, 2 * width, width);
  return transposed_linear(scope["c_proj"], attend(state, {.scale = scale}, q, k, v), width);
}

// transformers also takes the sizes under the names that other families give them, and those win.
Config with_own_names(const Config& given) {
  Config config = given.with_defaults(
      {{"vocab_size", 50257}, {"n_embd", 768}, {"n_positions", 1024}, {"n_layer", 12}, {"n_head", 12}});
  for (const auto& [common, own] : {std::pair{"hidden_size", "n_embd"},
                                    {"max_position_embeddings", "n_positions"},
                                    {"num_hidden_layers", "n_layer"},
                                    {"num_attention_heads", "n_head"}}) {
    if (given.has(common)) config.set(own, given[common]);
  }
  return config;
}

}  // namespace

Json build_gpt2(nn::Builder& builder) {
  const Config config = with_own_names(builder.checkpoint().config);
  config.require("add_cross_attention", false);
  config.require("is_causal", true);
  const int64_t vocabulary = config.size("vocab_size"), width = config.size("n_embd");
  const int64_t context = config.size("n_positions");
  const auto epsilon = static_cast<float>(config.positive("layer_norm_epsilon", 1e-5));

  const auto [graph, ids, positions, output_rows] = DecoderInputs(builder);
  const Scope model(graph, "transformer");
  Array x = embedding(model["wte"], ids, vocabulary, width);
  x = x + embedding(model["wpe"], positions, context, width);
  for (int64_t index = 0; index < config.size("n_layer"); ++index) {
    const Scope layer = model["h"][index];
    x = x + self_attention(config, layer["attn"], layer_norm(layer["ln_1"], x, epsilon), index);
    const Array inner = transposed_linear(layer["mlp.c_fc"], layer_norm(layer["ln_2"], x, epsilon),
                                          config.size("n_inner", 4 * width));
    x = x + transposed_linear(layer["mlp.c_proj"], activate(inner, read_activation(config)), width);
  }
  x = layer_norm(model["ln_f"], take_rows(x, output_rows), epsilon);
  graph.output("logits", output_head(Scope(graph, "lm_head"), model["wte"], x, vocabulary));
  return generation_task(context);
}

}  // namespace ingot
