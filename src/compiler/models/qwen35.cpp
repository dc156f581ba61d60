// Qwen3.5, dense or with experts: most layers mix tokens by Gated DeltaNet, and every few by gated attention.
// The tower of a vision-language checkpoint is in vision/.
#include <cmath>

#include "compiler/models/decoder_parts.h"
#include "compiler/models/models.h"
#include "compiler/models/rope.h"
#include "compiler/nn/experts.h"
#include "compiler/nn/layers.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

class Qwen35 {
 public:
  explicit Qwen35(const Config& whole)
      : config_(whole.has("text_config") ? whole.section("text_config") : whole),
        has_experts_(whole.text("model_type").find("moe") != std::string::npos) {
    config_.require("hidden_act", "silu");
    config_.require("is_causal", true);
    config_.require("attn_output_gate", true);
    config_.require("norm_topk_prob", true);
    config_.require("mlp_only_layers", Json::Array{});
    check_heads(config_, heads_, kv_heads_, head_size_);
  }

  Json build(nn::Builder& builder) const {
    const RopeTable rope = read_rope(config_, head_size_, 0.25);
    const auto [graph, ids, positions, output_rows] = DecoderInputs(builder);
    const Scope root(graph);
    const Scope model = root["model"];
    builder.ignore_parts({"visual.", "vision_tower.", "mtp."});

    const Array angles = rotary(positions, rope.frequencies, rope.amplitude);
    Array x = embedding(model["embed_tokens"], ids, vocabulary_, width_);
    for (int64_t index = 0; index < layers_; ++index) {
      const Scope layer = model["layers"][index];
      const bool full = attends(index);
      const Scope mixer = layer[full ? "self_attn" : "linear_attn"];
      const Array h = norm(layer["input_layernorm"], x);
      Array mixed = full ? gated_attention(mixer, h, angles) : delta_net(mixer, h);
      if (index == layers_ - 1) {
        x = take_rows(x, output_rows);
        mixed = take_rows(mixed, output_rows);
      }
      x = x + linear(mixer[full ? "o_proj" : "out_proj"], mixed, width_, full && bias_);
      x = add_feed_forward(layer["mlp"], x, norm(layer["post_attention_layernorm"], x));
    }
    graph.output("logits",
                 output_head(root["lm_head"], model["embed_tokens"], norm(model["norm"], x), vocabulary_));
    return generation_task(rope.context_limit);
  }

 private:
  bool attends(int64_t layer) const {
    if (const std::optional<bool> recurs = is_layer_of("linear_attention", config_, layer)) return !*recurs;
    return (layer + 1) % config_.size("full_attention_interval", 4) == 0;
  }

  Array norm(const Scope& scope, Array x, int64_t size = 0) const {
    return rms_norm_plus_one(scope, x, epsilon_, size);
  }

  Array gated_attention(const Scope& scope, Array x, Array angles) const {
    // q_proj gives each head's query and then its gate.
    const auto half_of_q_proj = [&](std::string_view name, int64_t half) {
      return linear_of_rows(scope["q_proj"], scope[name], x, 2 * heads_ * head_size_, bias_, [&](Source all) {
        return rows_of(std::move(all), half * head_size_, heads_ * head_size_, head_size_, 2 * head_size_);
      });
    };
    Array q = half_of_q_proj("query", 0);
    Array k = strict_linear(scope["k_proj"], x, kv_heads_ * head_size_, bias_);
    const Array v = strict_linear(scope["v_proj"], x, kv_heads_ * head_size_, bias_);
    const Array gate = activate(half_of_q_proj("gate", 1), op::Activation::kSigmoid);
    q = rope(norm(scope["q_norm"], q, head_size_), angles, head_size_);
    k = rope(norm(scope["k_norm"], k, head_size_), angles, head_size_);
    return attention(scope, q, k, v, head_size_) * gate;
  }

  Array delta_net(const Scope& scope, Array x) const {
    const auto size = [&](std::string_view key) { return static_cast<int>(config_.size(key)); };
    const op::GatedDelta delta{size("linear_num_key_heads"), size("linear_num_value_heads"),
                               size("linear_key_head_dim"), size("linear_value_head_dim"), epsilon_};
    nn::Graph& graph = scope.graph();
    const Source strengths = scope.require("in_proj_b.weight", {delta.heads, width_});
    const Source decays = scope.require("in_proj_a.weight", {delta.heads, width_});
    const Source both = concatenated({strengths, decays});
    std::vector<float> rates = scope.require("A_log", {delta.heads})->all_floats();
    for (float& rate : rates) rate = std::exp(rate);

    const Array qkv = linear(scope["in_proj_qkv"], x, delta.qkv_width());
    const Array z = linear(scope["in_proj_z"], x, delta.value_width());
    const Array ba =
        graph.apply(op::Linear{}, {x, graph.weight(scope.name("in_proj_ba.weight"), both, true)});
    const Array recent =
        causal_conv(scope["conv1d"], qkv, {size("linear_conv_kernel_dim"), op::Activation::kSilu});
    return graph.apply(
        delta,
        {recent, z, ba, graph.constant(scope.name("rate"), rates), scope.tensor("dt_bias", {delta.heads}),
         scope["norm"].tensor("weight", {delta.value_size})},
        graph.builder().state({.name = scope.path(), .slot_floats = delta.slot_floats()}));
  }

  Array add_feed_forward(const Scope& scope, Array x, Array h) const {
    if (!has_experts_) return x + swiglu(scope, h, config_.size("intermediate_size"), false, false);
    return add_experts_and_shared(scope, config_, h, x,
                                  {.chosen = static_cast<int>(config_.size("num_experts_per_tok"))});
  }

  Config config_;
  bool has_experts_;
  int64_t vocabulary_ = config_.size("vocab_size");
  int64_t layers_ = config_.size("num_hidden_layers");
  int64_t width_ = config_.size("hidden_size");
  int64_t heads_ = config_.size("num_attention_heads");
  int64_t kv_heads_ = config_.size("num_key_value_heads");
  int64_t head_size_ = config_.size("head_dim", 256);
  float epsilon_ = static_cast<float>(config_.positive("rms_norm_eps", 1e-6));
  bool bias_ = config_.flag("attention_bias");
};

}  // namespace

Json build_qwen35(nn::Builder& builder) { return Qwen35(builder.checkpoint().config).build(builder); }

}  // namespace ingot
