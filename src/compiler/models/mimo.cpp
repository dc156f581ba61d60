// MiMo-V2-Flash: value heads that are smaller than the keys, sinks in the windowed layers, and experts that
// are routed as DeepSeek-V3's are. It is read with the keys that transformers saves.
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

class Mimo {
 public:
  explicit Mimo(const Config& config) : config_(config) {
    config.require("hidden_act", "silu");
    config.require("is_causal", true);
    for (const char* key : {"layer_types", "mlp_layer_types"}) {
      if (std::ssize(config.list(key)) != layers_) config.reject(key, "a kind for each layer");
    }
    check_heads(config, heads_, 2 * kv_heads_, head_size_);
  }

  Json build(nn::Builder& builder) const {
    const auto [graph, ids, positions, output_rows] = DecoderInputs(builder);
    const Scope root(graph);
    const Scope model = root["model"];
    builder.ignore_parts({"mtp."});
    const Array local = angles(positions, "sliding_attention"), global = angles(positions, "full_attention");
    Array x = embedding(model["embed_tokens"], ids, vocabulary_, width_);
    for (int64_t index = 0; index < layers_; ++index) {
      const Scope layer = model["layers"][index];
      const bool slides = is_layer_of("sliding_attention", config_, index) == true;
      x = x + self_attention(layer["self_attn"], rms_norm(layer["input_layernorm"], x, epsilon_),
                             slides ? local : global, slides);
      const Array normed = rms_norm(layer["post_attention_layernorm"], x, epsilon_);
      x = config_.list("mlp_layer_types")[index] == Json("sparse")
              ? add_experts(layer["mlp"], x, normed)
              : x + swiglu(layer["mlp"], normed, config_.size("intermediate_size"), false, false);
    }
    x = rms_norm(model["norm"], take_rows(x, output_rows), epsilon_);
    graph.output("logits", output_head(root["lm_head"], model["embed_tokens"], x, vocabulary_));
    return generation_task(context_);
  }

 private:
  int count(std::string_view key) const { return static_cast<int>(config_.size(key)); }

  Array angles(Array positions, const std::string& kind) const {
    const Config own = config_.section("rope_parameters").section(kind);
    own.require("rope_type", "default");
    const double part = own.positive("partial_rotary_factor", 0.334);
    if (part > 1) own.reject("partial_rotary_factor", "at most 1");
    const RopeTable table = scaled_rope(own, read_theta(own, "rope_theta", own.positive("rope_theta")),
                                        static_cast<int64_t>(head_size_ * part), context_);
    const Array frequencies = positions.graph->constant(kind + ".rope_frequencies", table.frequencies);
    return positions.graph->apply(op::Rotary{}, {positions, frequencies});
  }

  Array self_attention(const Scope& scope, Array x, Array angles, bool slides) const {
    const State state{.name = scope.path(),
                      .kv_heads = static_cast<int>(slides ? 2 * kv_heads_ : kv_heads_),
                      .head_size = head_size_,
                      .value_size = count("v_head_dim")};
    const auto project = [&](std::string_view name, int64_t heads, int64_t size) {
      return strict_linear(scope[name], x, heads * size, config_.flag("attention_bias"));
    };
    const Array q = rope(project("q_proj", heads_, head_size_), angles, head_size_);
    const Array k = rope(project("k_proj", state.kv_heads, head_size_), angles, head_size_);
    const Array v = project("v_proj", state.kv_heads, state.value_size);
    const Array sinks =
        slides ? scope.tensor(scope.find("sinks") ? "sinks" : "attention_sink_bias", {heads_}) : Array{};
    const op::Attention options{.scale = 1 / std::sqrt(static_cast<float>(head_size_)),
                                .window = slides ? count("sliding_window") : 0};
    const bool is_unscaled =
        config_.mentions("attention_value_scale") && !config_.has("attention_value_scale");
    const double factor = is_unscaled ? 1 : config_.number("attention_value_scale", 0.707);
    return strict_linear(scope["o_proj"],
                         attend(state, options, q, k, scale(v, static_cast<float>(factor)), sinks), width_,
                         false);
  }

  Array add_experts(const Scope& scope, Array x, Array normed) const {
    const int64_t routed = config_.size("n_routed_experts");
    nn::Experts experts(scope, width_, config_.size("moe_intermediate_size"));
    experts.add_routed(scope["experts"], scope["gate"], routed);
    const op::Route route{.chosen = count("num_experts_per_tok"),
                          .scoring = op::Scoring::kSigmoid,
                          .renormalize = config_.flag("norm_topk_prob", true),
                          .scale = static_cast<float>(config_.positive("routed_scaling_factor", 1)),
                          .groups = count("n_group"),
                          .chosen_groups = count("topk_group"),
                          .group_best = 2};
    return experts.apply(normed, route, x, scope["gate"].tensor("e_score_correction_bias", {routed}));
  }

  const Config& config_;
  int64_t vocabulary_ = config_.size("vocab_size");
  int64_t layers_ = config_.size("num_hidden_layers");
  int64_t width_ = config_.size("hidden_size");
  int64_t heads_ = config_.size("num_attention_heads");
  int64_t kv_heads_ = config_.size("num_key_value_heads");
  int head_size_ = count("head_dim");
  int64_t context_ = config_.size("max_position_embeddings");
  float epsilon_ = static_cast<float>(config_.positive("rms_norm_eps", 1e-5));
};

}  // namespace

Json build_mimo(nn::Builder& builder) { return Mimo(builder.checkpoint().config).build(builder); }

}  // namespace ingot
