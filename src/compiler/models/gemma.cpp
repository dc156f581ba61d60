// Gemma 2 and Gemma 3's text model: a norm on both sides of each branch, and windows in some layers. Gemma 2
// caps its scores and logits softly. Gemma 3 norms its heads instead, and gives the windows a RoPE of their
// own. Published configurations leave out what equals the defaults of transformers, so those are repeated
// here.
#include <cmath>

#include "compiler/models/decoder_parts.h"
#include "compiler/models/models.h"
#include "compiler/models/rope.h"
#include "compiler/nn/layers.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

class Gemma {
 public:
  Gemma(const Config& config, bool is_second) : config_(config), is_second_(is_second) {
    config.require("hidden_activation", "gelu_pytorch_tanh");
    config.require("use_bidirectional_attention", false);
    config.require("is_causal", true);
    check_heads(config, heads_, kv_heads_, head_size_);
    if (is_second) return;
    config.require("attn_logit_softcapping", Json());
    config.require("final_logit_softcapping", Json());
    config.section("rope_parameters").require("rope_type", Json());  // belongs under each kind of layer
  }

  Json build(nn::Builder& builder) const {
    const auto [graph, ids, positions, output_rows] = DecoderInputs(builder);
    const Scope root(graph);
    const Scope model = root["model"];
    const Array local = angles(positions, true), global = is_second_ ? local : angles(positions, false);
    Array x = scale(embedding(model["embed_tokens"], ids, vocabulary_, width_),
                    std::sqrt(static_cast<float>(width_)));
    for (int64_t index = 0; index < config_.size("num_hidden_layers", 26); ++index) {
      const Scope layer = model["layers"][index];
      const bool slides =
          is_layer_of("sliding_attention", config_, index)
              .value_or((index + 1) % (is_second_ ? 2 : config_.size("sliding_window_pattern", 6)) != 0);
      const Array mixed = self_attention(layer["self_attn"], norm(layer["input_layernorm"], x),
                                         slides ? local : global, slides);
      x = x + norm(layer["post_attention_layernorm"], mixed);
      const Array fed = feed_forward(layer["mlp"], norm(layer["pre_feedforward_layernorm"], x));
      x = x + norm(layer["post_feedforward_layernorm"], fed);
    }
    x = norm(model["norm"], take_rows(x, output_rows));
    const Array logits = output_head(root["lm_head"], model["embed_tokens"], x, vocabulary_);
    const float limit = cap("final_logit_softcapping");
    graph.output("logits", limit > 0 ? soft_cap(logits, limit) : logits);
    return generation_task(is_second_ ? read_rope(config_, head_size_).context_limit : context_);
  }

 private:
  Array norm(const Scope& scope, Array x, int64_t size = 0) const {
    return rms_norm_plus_one(scope, x, epsilon_, size);
  }

  // 0 for none.
  float cap(std::string_view key) const {
    return config_.has(key) ? static_cast<float>(config_.positive(key)) : 0;
  }

  Array angles(Array positions, bool sliding) const {
    if (is_second_) {
      const RopeTable table = read_rope(config_, head_size_);
      return rotary(positions, table.frequencies, table.amplitude);
    }
    const std::string kind = sliding ? "sliding_attention" : "full_attention";
    const Config own = config_.section("rope_parameters").section(kind);
    const Config scaling = !sliding && config_.has("rope_scaling") ? config_.section("rope_scaling") : own;
    for (const Config& each : {config_, own, scaling}) each.require("partial_rotary_factor", 1);
    const double older =
        sliding ? read_theta(config_, "rope_local_base_freq", 1e4) : read_theta(config_, "rope_theta", 1e6);
    const double theta = read_theta(scaling, "rope_theta", read_theta(own, "rope_theta", older));
    const RopeTable table = scaled_rope(scaling, theta, head_size_, context_);
    const Array frequencies = positions.graph->constant(kind + ".rope_frequencies", table.frequencies);
    return positions.graph->apply(op::Rotary{table.amplitude}, {positions, frequencies});
  }

  Array self_attention(const Scope& scope, Array x, Array angles, bool slides) const {
    const bool bias = config_.flag("attention_bias");
    Array q = strict_linear(scope["q_proj"], x, heads_ * head_size_, bias);
    Array k = strict_linear(scope["k_proj"], x, kv_heads_ * head_size_, bias);
    const Array v = strict_linear(scope["v_proj"], x, kv_heads_ * head_size_, bias);
    q = rope(is_second_ ? q : norm(scope["q_norm"], q, head_size_), angles, head_size_);
    k = rope(is_second_ ? k : norm(scope["k_norm"], k, head_size_), angles, head_size_);
    const State state{.name = scope.path(),
                      .kv_heads = static_cast<int>(kv_heads_),
                      .head_size = static_cast<int>(head_size_)};
    const op::Attention options{
        .scale = static_cast<float>(1 / std::sqrt(config_.positive("query_pre_attn_scalar", 256))),
        .window = slides ? static_cast<int>(config_.size("sliding_window", 4096)) : 0,
        .soft_cap = cap("attn_logit_softcapping")};
    return strict_linear(scope["o_proj"], attend(state, options, q, k, v), width_, bias);
  }

  Array feed_forward(const Scope& scope, Array x) const {
    const int64_t hidden = config_.size("intermediate_size", 9216);
    const Array gate = strict_linear(scope["gate_proj"], x, hidden, false);
    const Array up = strict_linear(scope["up_proj"], x, hidden, false);
    return strict_linear(scope["down_proj"], activate(gate, op::Activation::kGeluTanh) * up, width_, false);
  }

  const Config& config_;
  bool is_second_;
  int64_t vocabulary_ = config_.size("vocab_size", 262208);
  int64_t width_ = config_.size("hidden_size", 2304);
  int64_t heads_ = config_.size("num_attention_heads", 8);
  int64_t kv_heads_ = config_.size("num_key_value_heads", 4);
  int64_t head_size_ = config_.size("head_dim", 256);
  int64_t context_ = config_.size("max_position_embeddings", 131072);
  float epsilon_ = static_cast<float>(config_.positive("rms_norm_eps", 1e-6));
};

}  // namespace

Json build_gemma(nn::Builder& builder) {
  const Config& config = builder.checkpoint().config;
  if (config.text("model_type") == "gemma2") {
    const Config completed = config.with_defaults({{"vocab_size", 256000},
                                                   {"max_position_embeddings", 8192},
                                                   {"attn_logit_softcapping", 50.0},
                                                   {"final_logit_softcapping", 30.0}});
    return Gemma(completed, true).build(builder);
  }
  builder.ignore_parts({"vision_tower.", "multi_modal_projector."});
  const Config text = config.has("text_config") ? config.section("text_config") : config;
  return Gemma(text, false).build(builder);
}

}  // namespace ingot
