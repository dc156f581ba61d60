// Gemma 4: wider heads where there is no window, late layers that read an earlier one's keys, an embedding
// for each layer, and experts beside the feed-forward part.
#include <cmath>

#include "base/strings.h"
#include "compiler/models/families/families.h"

namespace ingot {
namespace {

class Gemma4 : public DenseDecoder {
 public:
  Gemma4(const Config& config, const DenseFamily& family) : DenseDecoder(config, family) {
    if (config["use_bidirectional_attention"] != Json("vision"))
      config.require("use_bidirectional_attention", false);
    if (first_sharing_ < 1 || first_sharing_ > layers_)
      config.reject("num_kv_shared_layers", "fewer than the layers");
  }

 private:
  bool slides(int64_t index) const override { return index + 1 < layers_ && DenseDecoder::slides(index); }
  bool has_experts(int64_t /*index*/) const override { return config_.flag("enable_moe_block"); }
  bool has_values(int64_t index) const { return slides(index) || !config_.flag("attention_k_eq_v"); }

  State heads_of(int64_t index) const override {
    State heads = DenseDecoder::heads_of(index);
    const Config all = config_.section("per_layer_config");
    if (all.members().empty() && !slides(index)) {
      heads.head_size = count("global_head_dim");
      if (!has_values(index))
        heads.kv_heads = static_cast<int>(config_.size("num_global_key_value_heads", heads.kv_heads));
    }
    for (const auto& [number, changes] : all.members()) {
      if (parse_integer(number) != index) continue;
      const Config own = all.section(number);
      for (const auto& [key, value] : own.members()) {
        if (key != "head_dim" && key != "num_key_value_heads") own.reject(key, "none");
      }
      heads.head_size = static_cast<int>(own.size("head_dim", heads.head_size));
      heads.kv_heads = static_cast<int>(own.size("num_key_value_heads", heads.kv_heads));
    }
    return heads;
  }

  Array embed(const Scope& model) override {
    const Array x = DenseDecoder::embed(model);
    if (own_width_ <= 0) return x;
    const Scope root(model.graph());
    const auto root_of = [](int64_t size) { return std::sqrt(static_cast<float>(size)); };
    const Array projected =
        scale(linear(root["per_layer_model_projection"], x, layers_ * own_width_), 1 / root_of(width_));
    const Array own = embedding(root["embed_tokens_per_layer"], inputs_->ids,
                                config_.size("vocab_size_per_layer_input"), layers_ * own_width_);
    own_inputs_ = scale(
        norm(root["per_layer_projection_norm"], projected, own_width_) + scale(own, root_of(own_width_)),
        1 / root_of(2));
    return x;
  }

  Array bare_norm(Array x, int64_t size) const {
    return x.graph->apply(op::Norm{epsilon_}, {x, ones(*x.graph, size)});
  }

  Qkv project(const Layer& layer, Array x, const State& heads) override {
    const Scope scope = layer.scope["self_attn"];
    const auto part = [&](const char* name, int64_t number) {
      return strict_linear(scope[name], x, number * heads.head_size, config_.flag("attention_bias"));
    };
    const Array q = norm(scope["q_norm"], part("q_proj", heads_), heads.head_size);
    if (layer.index >= first_sharing_) {
      scope.graph().builder().ignore_parts({scope.name("k_"), scope.name("v_")});
      return {q};
    }
    const Array k = part("k_proj", heads.kv_heads);
    const Array v = has_values(layer.index) ? part("v_proj", heads.kv_heads) : k;
    return {q, norm(scope["k_norm"], k, heads.head_size), bare_norm(v, heads.head_size)};
  }

  Array attend(const Layer& layer, const State& state, const Qkv& qkv) override {
    State& latest = latest_[layer.window > 0];
    if (qkv.k) latest = state;
    if (latest.name.empty()) config_.reject("num_kv_shared_layers", "a layer of each kind before them");
    return nn::attend(latest, {.window = static_cast<int>(layer.window)}, qkv.q, qkv.k, qkv.v);
  }

  Array feed_forward(const Layer& layer, Array x, Array /*residual*/) override {
    const Scope& scope = layer.scope;
    const bool is_wide = config_.flag("use_double_wide_mlp") && layer.index >= first_sharing_;
    const Array dense = mlp(scope["mlp"], x, config_.size("intermediate_size") * (is_wide ? 2 : 1));
    if (!has_experts(layer.index)) return dense;
    const int64_t routed = config_.size("num_experts");
    nn::Experts experts(scope, width_, config_.size("moe_intermediate_size"), activation_);
    experts.add_routed(scope["experts"], scope["router.proj"], routed);
    std::vector<float> gain = scope.require("router.scale", {width_})->all_floats();
    for (float& each : gain) each /= std::sqrt(static_cast<float>(width_));
    nn::Graph& graph = scope.graph();
    const op::Route options = routing();
    nn::Experts::Routes routes = experts.route(
        graph.apply(op::Norm{epsilon_}, {layer.stream, graph.constant(scope.name("router.scale"), gain)}),
        options);
    const Array factors =
        graph.apply(op::Gather{}, {view(scope.tensor("router.per_expert_scale", {routed}), {1, routed, 1}),
                                   view(routes.experts, {1, x.rows() * options.chosen, 1})});
    routes.weights = routes.weights * view(factors, {x.rows(), options.chosen});
    const Array sparse = experts.apply(norm(scope["pre_feedforward_layernorm_2"], layer.stream), routes, {});
    return norm(scope["post_feedforward_layernorm_1"], dense) +
           norm(scope["post_feedforward_layernorm_2"], sparse);
  }

  Array finish_layer(const Layer& layer, Array x) override {
    const Scope& scope = layer.scope;
    if (own_width_ > 0) {
      const Array gate = activate(linear(scope["per_layer_input_gate"], x, own_width_), activation_);
      const Array own = kept(layer, slice(own_inputs_, layer.index * own_width_, own_width_));
      x = x +
          norm(scope["post_per_layer_input_norm"], linear(scope["per_layer_projection"], gate * own, width_));
    }
    return scale(x, scope.require("layer_scalar", {1})->all_floats()[0]);
  }

  int64_t own_width_ =
      config_.is_set("hidden_size_per_layer_input") ? config_.size("hidden_size_per_layer_input") : 0;
  int64_t first_sharing_ = layers_ - config_.integer("num_kv_shared_layers", 0);
  Array own_inputs_;             // [tokens, layers * own_width_]
  std::array<State, 2> latest_;  // without a window, and with one
};

}  // namespace

std::unique_ptr<DenseDecoder> make_gemma4(const Config& config, const DenseFamily& family) {
  return std::make_unique<Gemma4>(config, family);
}

}  // namespace ingot
