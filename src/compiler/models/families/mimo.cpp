// MiMo-V2-Flash: value heads that are smaller than the keys, and in the windowed layers sinks and twice as
// many heads. It is read with the keys that transformers saves.
#include "compiler/models/families/families.h"

namespace ingot {
namespace {

class Mimo : public DenseDecoder {
 public:
  Mimo(const Config& config, const DenseFamily& family) : DenseDecoder(config, family) {
    for (const char* key : {"layer_types", "mlp_layer_types"}) {
      if (std::ssize(config.list(key)) != layers_) config.reject(key, "a kind for each layer");
    }
  }

 private:
  Array embed(const Scope& model) override {
    model.graph().builder().ignore_parts({"mtp."});
    return DenseDecoder::embed(model);
  }

  State heads_of(int64_t index) const override {
    State heads = DenseDecoder::heads_of(index);
    if (slides(index)) heads.kv_heads = 2 * std::min(heads.kv_heads, INT32_MAX / 2);
    heads.value_size = count("v_head_dim");
    return heads;
  }

  Array attend(const Layer& layer, const State& state, const Qkv& qkv) override {
    const Array sinks = layer.window > 0 ? layer.scope.tensor("self_attn.sinks", {heads_}) : Array{};
    const Array v = scale(qkv.v, static_cast<float>(config_.number("attention_value_scale", 1)));
    return nn::attend(state, attention_options(layer, state), qkv.q, qkv.k, v, sinks);
  }

  bool has_experts(int64_t index) const override {
    return config_.list("mlp_layer_types")[index] == Json("sparse");
  }
};

}  // namespace

std::unique_ptr<DenseDecoder> make_mimo(const Config& config, const DenseFamily& family) {
  return std::make_unique<Mimo>(config, family);
}

}  // namespace ingot
