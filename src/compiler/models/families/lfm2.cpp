// LFM2: most layers mix tokens by a short convolution between two gates.
#include "compiler/models/families/families.h"

namespace ingot {
namespace {

class Lfm2 : public DenseDecoder {
 public:
  Lfm2(const Config& config, const DenseFamily& family) : DenseDecoder(config, family) {
    if (!config_.flag("block_auto_adjust_ff_dim")) return;
    int64_t hidden = 2 * config_.size("intermediate_size") / 3;
    if (config_.has("block_ffn_dim_multiplier")) {
      const double scaled = config_.positive("block_ffn_dim_multiplier") * static_cast<double>(hidden);
      hidden = round_up(static_cast<int64_t>(std::min<double>(scaled, INT32_MAX)),
                        config_.size("block_multiple_of"));
    }
    config_.set("intermediate_size", hidden);
  }

 private:
  bool slides(int64_t /*index*/) const override { return false; }

  bool convolves(int64_t index) const {
    return is_layer_of("conv", config_, index)
        .value_or(config_.has("full_attn_idxs") &&
                  std::ranges::count(config_.list("full_attn_idxs"), Json(index)) == 0);
  }

  Array mix(const Layer& layer, Array x) override {
    if (!convolves(layer.index)) return DenseDecoder::mix(layer, x);
    const Scope scope = layer.scope["conv"];
    const bool bias = config_.flag("conv_bias");
    const Array all = strict_linear(scope["in_proj"], x, 3 * width_, bias);
    Array y = causal_conv(scope["conv"], slice(all, 0, width_) * slice(all, 2 * width_, width_),
                          {count("conv_L_cache")});
    if (bias) y = y + scope.tensor("conv.bias", {width_});
    return strict_linear(scope["o_proj"], kept(layer, slice(all, width_, width_) * y), width_, bias);
  }
};

}  // namespace

std::unique_ptr<DenseDecoder> make_lfm2(const Config& config, const DenseFamily& family) {
  return std::make_unique<Lfm2>(config, family);
}

}  // namespace ingot
