// The frame of the decoder, and its feed-forward parts. dense_attention.cpp has the rest.
#include "compiler/models/dense_decoder.h"

#include <cmath>

#include "base/strings.h"

namespace ingot {
namespace {

using nn::Array;

Config completed_config(Config config, const DenseFamily& family, const Config& defaults) {
  for (const std::string_view alias : split(family.aliases, ' ')) {
    const std::string_view theirs = alias.substr(0, alias.find('='));
    if (config.has(theirs)) config.set(alias.substr(theirs.size() + 1), config[theirs]);
  }
  // transformers gives a family its usual scaling only if the file names none, in either form.
  if (config.has("rope_scaling") && !config.has("rope_parameters"))
    config.set("rope_parameters", Json::Object{});
  if (!config.has("rope_parameters")) config.set("rope_parameters", defaults["rope_parameters"]);
  return config.with_defaults(defaults.members())
      .with_defaults({{"vocab_size", 32000},
                      {"hidden_size", 4096},
                      {"intermediate_size", 11008},
                      {"num_hidden_layers", 32},
                      {"num_attention_heads", 32},
                      {"max_position_embeddings", 2048}});
}

op::Activation activation_in(const Config& config, const Config& defaults) {
  const std::string_view key = defaults.has("hidden_activation") ? "hidden_activation" : "hidden_act";
  const std::string name = config.text(key, defaults.text(key, "silu"));
  if (!defaults.has(key)) {
    if (name != "swish") config.require(key, "silu");
    config.require("hidden_activation", "silu");
    return op::Activation::kSilu;
  }
  if (name == "gelu") return op::Activation::kGelu;
  if (name != "gelu_new" && name != "gelu_pytorch_tanh" && name != "gelu_fast") config.reject(key, "a GELU");
  return op::Activation::kGeluTanh;
}

Array plus(Array residual, Array x) { return residual ? residual + x : x; }
Array times(Array x, double factor) { return factor == 1 ? x : scale(x, static_cast<float>(factor)); }

}  // namespace

std::unique_ptr<DenseDecoder> make_decoder(const Config& config, const DenseFamily& family) {
  std::unique_ptr<DenseDecoder> decoder =
      family.make != nullptr ? family.make(config, family) : std::make_unique<DenseDecoder>(config, family);
  decoder->check();
  return decoder;
}

DenseDecoder::DenseDecoder(const Config& config, const DenseFamily& family)
    : family_(family),
      defaults_(Json::parse(family.defaults, "a family's defaults"), config.origin()),
      config_(completed_config(config, family, defaults_)),
      activation_(activation_in(config_, defaults_)) {}

// Settings of Llama's more distant relatives, some of which are published under its model_type.
void DenseDecoder::refuse_variants() const {
  const auto require = [&](std::initializer_list<const char*> keys, const Json& neutral) {
    for (const char* key : keys) {
      if (!follows(key)) config_.require(key, neutral);
    }
  };
  require(
      {"attn_logit_softcapping", "final_logit_softcapping", "query_pre_attn_scalar", "attention_multiplier",
       "attention_chunk_size", "clip_qkv", "no_rope_layers", "scale_depth", "llama_4_scaling"},
      Json());
  require({"embedding_multiplier", "residual_multiplier", "logits_scaling", "logit_scale", "scale_emb",
           "rotary_pct", "moe_layer_freq"},
          1);
  require({"alibi", "rope_interleaved", "use_bidirectional_attention", "use_parallel_residual",
           "qk_layernorm", "lm_head_bias"},
          false);
  require({"is_causal"}, true);
  require({"use_qk_norm"}, family_.qk_norms != DenseFamily::QkNorms::kNone);
  if (family_.expert_size == nullptr) require({"num_experts", "num_local_experts"}, Json());
  if (!follows("per_layer_config") && config_.is_set("per_layer_config"))
    config_.reject("per_layer_config", "none");
}

void DenseDecoder::check() const {
  constexpr int64_t kMostChecked = 256;
  refuse_variants();
  for (int64_t index = 0; index < std::min(layers_, kMostChecked); ++index) {
    const State heads = heads_of(index);
    check_heads(config_, heads_, heads.kv_heads, heads.head_size);
    rope_of(index);
    turns(index);
    if (has_experts(index)) routing();
  }
}

Json DenseDecoder::build(nn::Builder& builder) {
  nn::Graph& graph = inputs_.emplace(builder).graph;
  const Scope root(graph, family_.scope);
  const Scope model = root["model"];
  Array x = embed(model);
  int64_t context_limit = 0, long_after = 0;
  for (int64_t index = 0; index < layers_; ++index) {
    Layer layer{model["layers"][index], index, window_of(index), x};
    x = finish_layer(layer, add_layer(layer));
    const RopeTable rope = rope_of(index);
    context_limit = std::max(context_limit, rope.context_limit);
    long_after = std::max(long_after, rope.long_after);
  }
  graph.output("logits", head(root, norm(model["norm"], x)));
  Json task = generation_task(context_limit);
  if (long_after > 0) task.set("long_after", long_after);
  return task;
}

Array DenseDecoder::embed(const Scope& model) {
  nn::Graph& graph = model.graph();
  const double factor = family_.scales_embeddings ? std::sqrt(static_cast<float>(width_))
                                                  : config_.positive("embedding_multiplier", 1);
  const Array x =
      times(embedding(model["embed_tokens"], inputs_->ids, vocabulary_, width_), factor / branch_factor_);
  return family_.adds_embeddings ? x + graph.input("embeddings", graph.function().values[x.id].type) : x;
}

Array DenseDecoder::add_layer(Layer& layer) {
  using enum DenseFamily::Block;
  const Scope& scope = layer.scope;
  const DenseFamily::Block block = config_.flag("use_parallel_residual") ? kParallel : family_.block;
  const Array normed = block == kPostNorm ? layer.stream : norm(scope["input_layernorm"], layer.stream);
  const Array mixed = mix(layer, normed);
  const Array before = kept(layer, layer.stream);
  const Scope second = scope["post_attention_layernorm"];
  const Array x = layer.stream =
      before + (block == kPostNorm || block == kSandwich ? norm(second, mixed) : mixed);
  if (block == kParallel)
    return feed_forward(layer, family_.second_parallel_norm ? norm(second, before) : kept(layer, normed), x);
  if (family_.takes_gains) {
    const Array gain = scope.graph().input(str("gain_{}", layer.index), {DType::kF32, {width_}});
    return feed_forward(layer, scope.graph().apply(op::Norm{epsilon_}, {x, gain}), x);
  }
  if (block == kPreNorm) return feed_forward(layer, norm(second, x), x);
  const Array fed =
      feed_forward(layer, block == kSandwich ? norm(scope["pre_feedforward_layernorm"], x) : x, {});
  return x + norm(scope["post_feedforward_layernorm"], fed);
}

Array DenseDecoder::kept(const Layer& layer, Array x) const {
  return layer.index == layers_ - 1 ? take_rows(x, inputs_->output_rows) : x;
}

Array DenseDecoder::norm(const Scope& scope, Array x, int64_t size) const {
  using enum DenseFamily::Norms;
  if (size == 0) size = x.width();
  const auto epsilon = static_cast<float>(epsilon_ / (branch_factor_ * branch_factor_));
  if (family_.norms == kRms) return rms_norm(scope, x, epsilon, size);
  if (family_.norms == kRmsPlusOne) return rms_norm_plus_one(scope, x, epsilon, size);
  const Array gain =
      family_.norms == kLayerWithoutWeights ? ones(scope.graph(), size) : scope.tensor("weight", {size});
  return scope.graph().apply(op::Norm{epsilon, true},
                             {x, gain, family_.norms == kLayer ? scope.tensor("bias", {size}) : Array{}});
}

Array DenseDecoder::mlp(const Scope& scope, Array x, int64_t hidden) const {
  const bool bias = family_.mlp_bias.in(config_);
  const auto inner = [&](std::string_view name, int64_t first) {
    if (!scope.find("gate_up_proj.weight")) return strict_linear(scope[name], x, hidden, bias);
    return linear_of_rows(scope["gate_up_proj"], scope[name], x, 2 * hidden, bias,
                          [&](Source both) { return rows_of(std::move(both), first, hidden); });
  };
  const Array first = inner(family_.gated ? "gate_proj" : "up_proj", 0);
  const Array second = family_.gated ? inner("up_proj", hidden) : Array{};
  const Array active = activate(first, activation_);
  return strict_linear(scope["down_proj"], second ? active * second : active, width_, bias);
}

bool DenseDecoder::has_experts(int64_t index) const {
  return family_.expert_size != nullptr && index >= config_.integer("first_k_dense_replace", 0) &&
         (index + 1) % config_.size("decoder_sparse_step", 1) == 0 &&
         std::ranges::count(config_.list("mlp_only_layers"), Json(index)) == 0;
}

op::Route DenseDecoder::routing() const {
  if (!follows("norm_topk_prob")) config_.require("norm_topk_prob", true);
  op::Route route{.chosen = count("num_experts_per_tok"),
                  .renormalize = config_.flag("norm_topk_prob", !follows("norm_topk_prob"))};
  if (!follows("n_group")) return route;
  config_.require("scoring_func", "sigmoid");
  config_.require("topk_method", "noaux_tc");
  route.scoring = op::Scoring::kSigmoid;
  route.scale = static_cast<float>(config_.positive("routed_scaling_factor", 1));
  route.groups = count("n_group");
  route.chosen_groups = count("topk_group");
  route.group_best = 2;
  return route;
}

Array DenseDecoder::feed_forward(const Layer& layer, Array x, Array residual) {
  const Scope scope = layer.scope["mlp"];
  if (!has_experts(layer.index)) return plus(residual, mlp(scope, x, config_.size("intermediate_size")));
  if (follows("shared_expert_intermediate_size"))
    return add_experts_and_shared(scope, config_, x, residual, routing());
  const int64_t hidden = config_.size(family_.expert_size), routed = config_.size("num_experts");
  if (follows("n_shared_experts") && config_.is_set("n_shared_experts"))
    residual = plus(residual, mlp(scope["shared_experts"], x, hidden * config_.size("n_shared_experts")));
  nn::Experts experts(scope, width_, hidden, activation_);
  experts.add_routed(scope["experts"], scope["gate"], routed);
  const Array bias = follows("n_group") ? scope["gate"].tensor("e_score_correction_bias", {routed}) : Array{};
  return experts.apply(x, experts.route(x, routing(), bias), residual);
}

Array DenseDecoder::head(const Scope& root, Array x) {
  x = times(x, config_.positive("logit_scale", 1) / config_.positive("logits_scaling", 1));
  const Array logits =
      output_head(root["lm_head"], root["model.embed_tokens"], x, vocabulary_, family_.head_bias);
  constexpr std::string_view kCap = "final_logit_softcapping";
  return config_.has(kCap) ? soft_cap(logits, static_cast<float>(config_.positive(kCap))) : logits;
}

}  // namespace ingot
