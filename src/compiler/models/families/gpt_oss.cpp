// gpt-oss: sinks, and experts with biases and a clipped gate.
#include "compiler/models/families/families.h"
#include "compiler/readers/transposed.h"

namespace ingot {
namespace {

class GptOss : public DenseDecoder {
 public:
  GptOss(const Config& config, const DenseFamily& family) : DenseDecoder(config, family) {
    config.require("swiglu_limit", 7);
  }

 private:
  Array attend(const Layer& layer, const State& state, const Qkv& qkv) override {
    return nn::attend(state, attention_options(layer, state), qkv.q, qkv.k, qkv.v,
                      layer.scope.tensor("self_attn.sinks", {heads_}));
  }

  Array feed_forward(const Layer& layer, Array x, Array residual) override {
    const Scope scope = layer.scope["mlp"], stored = scope["experts"];
    const int64_t hidden = config_.size("intermediate_size"), routed = config_.size("num_experts");
    nn::Experts experts(scope, width_, hidden, op::Activation::kClippedSilu);
    // Unquantized, an expert's matrix is [inputs, outputs], with gates and partners in pairs already.
    const auto turned_over = [&](const char* name, int64_t inputs, int64_t outputs) {
      const Source all = stored.require(name, {routed, inputs, outputs})->as_matrix();
      std::vector<Source> each(routed);
      for (int64_t index = 0; index < routed; ++index)
        each[index] =
            converted(transposed(rows_of(all, index * inputs, inputs)), all->format(), stored.name(name));
      return concatenated(each);
    };
    if (stored.find("gate_up_proj")) {
      const Source ups = turned_over("gate_up_proj", width_, 2 * hidden);
      experts.add_routed(ups, turned_over("down_proj", hidden, width_), scope["gate"], routed);
    } else {
      experts.add_routed(stored, scope["gate"], routed);
    }
    const auto biases = [&](const char* name, int64_t size) {
      return from_floats({routed * size}, stored.require(name, {routed, size})->all_floats());
    };
    const bool are_joint = stored.find("gate_up_proj_bias") != nullptr;
    experts.add_biases(are_joint
                           ? biases("gate_up_proj_bias", 2 * hidden)
                           : interleaved(biases("gate_proj.bias", hidden), biases("up_proj.bias", hidden)),
                       biases(are_joint ? "down_proj_bias" : "down_proj.bias", width_),
                       scope.require("gate.bias", {routed}));
    return experts.apply(x, experts.route(x, routing()), residual);
  }
};

}  // namespace

std::unique_ptr<DenseDecoder> make_gpt_oss(const Config& config, const DenseFamily& family) {
  return std::make_unique<GptOss>(config, family);
}

}  // namespace ingot
