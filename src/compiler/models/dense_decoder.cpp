// Llama and its relatives: pre-norm blocks of grouped-query attention and SwiGLU.
#include "compiler/models/dense_decoder.h"

#include "compiler/models/decoder_parts.h"
#include "compiler/models/rope.h"
#include "compiler/nn/experts.h"
#include "compiler/nn/layers.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

// Settings of Llama's more distant relatives, some of which are published under its model_type.
void refuse_variants(const Config& config) {
  for (const char* key :
       {"attn_logit_softcapping", "final_logit_softcapping", "query_pre_attn_scalar", "attention_multiplier",
        "attention_chunk_size", "clip_qkv", "no_rope_layers", "scale_depth", "llama_4_scaling"}) {
    config.require(key, Json());
  }
  for (const char* key : {"embedding_multiplier", "residual_multiplier", "logits_scaling", "logit_scale",
                          "scale_emb", "rotary_pct"}) {
    config.require(key, 1);
  }
  for (const char* key :
       {"alibi", "rope_interleaved", "use_bidirectional_attention", "use_parallel_residual"}) {
    config.require(key, false);
  }
}

class DenseDecoder {
 public:
  DenseDecoder(const Config& config, const DenseFamily& family) : config_(config), family_(family) {
    if (config["hidden_act"] != Json("swish")) config.require("hidden_act", "silu");
    config.require("hidden_activation", "silu");
    config.require("is_causal", true);
    config.require("use_qk_norm", family.head_norms);
    refuse_variants(config);
    if (family.expert_size == nullptr) {
      for (const char* key : {"num_experts", "num_local_experts"}) config.require(key, Json());
    } else {
      config.require("decoder_sparse_step", 1);
      config.require("mlp_only_layers", Json::Array{});
    }
    check_heads(config, heads_, kv_heads_, head_size_);
  }

  Json build(nn::Builder& builder) const {
    const RopeTable rope = read_rope(config_, head_size_);
    const auto [graph, ids, positions, output_rows] = DecoderInputs(builder);
    const Scope root(graph, family_.scope);
    const Scope model = root["model"];
    const Array angles = rotary(positions, rope.frequencies, rope.amplitude);
    Array x = embedding(model["embed_tokens"], ids, vocabulary_, width_);
    if (family_.adds_embeddings) x = x + graph.input("embeddings", graph.function().values[x.id].type);
    for (int64_t index = 0; index < layers_; ++index) {
      const Scope layer = model["layers"][index];
      Array mixed =
          attend(layer["self_attn"], rms_norm(layer["input_layernorm"], x, epsilon_), angles, window(index));
      if (index == layers_ - 1) {
        // Every row has left its keys and values by now, so only those that need logits go on.
        x = take_rows(x, output_rows);
        mixed = take_rows(mixed, output_rows);
      }
      x = x + strict_linear(layer["self_attn"]["o_proj"], mixed, width_, attention_bias_);
      const Array gain = family_.takes_gains ? graph.input(str("gain_{}", index), {DType::kF32, {width_}})
                                             : layer["post_attention_layernorm"].tensor("weight", {width_});
      x = add_feed_forward(layer, x, graph.apply(op::Norm{epsilon_}, {x, gain}));
    }
    x = rms_norm(model["norm"], x, epsilon_);
    graph.output("logits", output_head(root["lm_head"], model["embed_tokens"], x, vocabulary_));
    return generation_task(rope.context_limit);
  }

 private:
  Array attend(const Scope& scope, Array x, Array angles, int64_t window) const {
    const bool bias = family_.qkv_bias || attention_bias_;
    Array q = strict_linear(scope["q_proj"], x, heads_ * head_size_, bias);
    Array k = strict_linear(scope["k_proj"], x, kv_heads_ * head_size_, bias);
    const Array v = strict_linear(scope["v_proj"], x, kv_heads_ * head_size_, bias);
    if (family_.head_norms) {
      q = rms_norm(scope["q_norm"], q, epsilon_, head_size_);
      k = rms_norm(scope["k_norm"], k, epsilon_, head_size_);
    }
    q = rope(q, angles, head_size_);
    k = rope(k, angles, head_size_);
    return attention(scope, q, k, v, head_size_, window);
  }

  Array add_feed_forward(const Scope& layer, Array x, Array normed) const {
    if (family_.expert_size == nullptr)
      return x + swiglu(layer["mlp"], normed, hidden_, mlp_bias_, mlp_bias_);
    const Scope scope = layer[layer.find("block_sparse_moe.gate.weight") ? "block_sparse_moe" : "mlp"];
    nn::Experts experts(scope, width_, config_.size(family_.expert_size));
    experts.add_routed(scope["experts"], scope["gate"],
                       config_.size(config_.has("num_local_experts") ? "num_local_experts" : "num_experts"));
    return experts.apply(normed,
                         {.chosen = static_cast<int>(config_.size("num_experts_per_tok")),
                          .renormalize = config_.flag("norm_topk_prob")},
                         x);
  }

  // How far back a layer looks, or 0 for no limit.
  int64_t window(int64_t layer) const {
    using enum DenseFamily::Windows;
    const std::optional<bool> listed = is_layer_of("sliding_attention", config_, layer);
    if (family_.windows == kNone &&
        config_.integer("sliding_window", INT64_MAX) < config_.size("max_position_embeddings"))
      config_.reject("sliding_window", "none");
    if (family_.windows == kNone || (family_.windows != kEveryLayer && !config_.flag("use_sliding_window"))) {
      if (listed == true) config_.reject("layer_types", "full_attention for each layer");
      return 0;
    }
    if (!listed.value_or(family_.windows != kChosenLayers ||
                         layer >= config_.integer("max_window_layers", 28)))
      return 0;
    const bool switched_off = config_.mentions("sliding_window") && !config_.has("sliding_window");
    return switched_off ? 0 : config_.size("sliding_window", 4096);
  }

  const Config& config_;
  DenseFamily family_;
  int64_t vocabulary_ = config_.size("vocab_size");
  int64_t layers_ = config_.size("num_hidden_layers");
  int64_t width_ = config_.size("hidden_size");
  int64_t hidden_ = config_.size("intermediate_size");
  int64_t heads_ = config_.size("num_attention_heads");
  int64_t kv_heads_ = config_.size("num_key_value_heads", heads_);
  int64_t head_size_ = config_.size("head_dim", width_ / heads_);
  float epsilon_ = static_cast<float>(config_.positive("rms_norm_eps", 1e-6));
  bool attention_bias_ = !family_.qkv_bias && config_.flag("attention_bias");
  bool mlp_bias_ = config_.flag("mlp_bias");
};

}  // namespace

Json build_dense_decoder(nn::Builder& builder, const Config& config, const DenseFamily& family) {
  const Config completed = config.with_defaults({{"vocab_size", 32000},
                                                 {"hidden_size", 4096},
                                                 {"intermediate_size", 11008},
                                                 {"num_hidden_layers", 32},
                                                 {"num_attention_heads", 32},
                                                 {"max_position_embeddings", 2048}});
  return DenseDecoder(completed, family).build(builder);
}

}  // namespace ingot
