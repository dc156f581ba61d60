// DeepSeek-V3's latent attention. A position leaves one vector behind, [its turned features, its latent],
// which all heads read as both key and value. So the matrix that would expand it is applied to the queries
// and to the results instead.
#include <cmath>

#include "compiler/models/families/families.h"

namespace ingot {
namespace {

class DeepSeek : public DenseDecoder {
 public:
  using DenseDecoder::DenseDecoder;

 private:
  Array embed(const Scope& model) override {
    // The layer after the last predicts a second token.
    if (config_.integer("num_nextn_predict_layers", 1) > 0)
      model.graph().builder().ignore_parts({model["layers"][layers_].name("")});
    return DenseDecoder::embed(model);
  }

  State heads_of(int64_t /*index*/) const override {
    if (turning_ + rank_ > kLargestHead)
      config_.reject("kv_lora_rank", str("at most {}", kLargestHead - turning_));
    return {.kv_heads = 1, .head_size = static_cast<int>(turning_ + rank_), .value_size = State::kKeysAlone};
  }
  int64_t rope_size(int64_t /*index*/) const override { return turning_; }

  op::Attention attention_options(const Layer& /*layer*/, const State& /*state*/) const override {
    const Config scaling =
        config_.section(config_.is_set("rope_scaling") ? "rope_scaling" : "rope_parameters");
    const double gain =
        1 + 0.1 * scaling.number("mscale_all_dim", 0) * std::log(scaling.positive("factor", 1));
    return {.scale = static_cast<float>(gain * gain / std::sqrt(still_ + turning_))};
  }

  // Puts the turning features of each head first, with their halves apart.
  Source turning_first(Source source, int64_t others) const {
    const int64_t size = others + turning_;
    source =
        permuted(std::move(source), [=](int64_t row) { return row - row % size + (row + others) % size; });
    return config_.flag("rope_interleave") ? with_halves_apart(source, size, turning_) : source;
  }

  // [heads, latent, still features] for the keys, and [heads, value features, head] for the values, with
  // zeros for the turning features. GGUF has the two apart, in this order.
  Array expansion(const Scope& scope, bool of_values) const {
    const int64_t rows = of_values ? value_size_ : rank_, columns = of_values ? rank_ : still_;
    const std::string name = of_values ? "v_b_proj.weight" : "k_b_proj.weight";
    const bool is_apart = scope.find(name) != nullptr;
    const int64_t both = still_ + value_size_, skipped = of_values ? turning_ : 0;
    const Source stored =
        is_apart ? scope.require(name, {heads_, rows, columns})
                 : reshaped(scope.require("kv_b_proj.weight", {heads_ * both, rank_}), {heads_, both, rank_});
    const auto arrange = [=, first = is_apart ? 0 : still_ * rank_](int64_t index, std::span<float> values) {
      std::vector<float> own(stored->columns());
      stored->read_floats(index, own);
      for (int64_t i = 0; i < rows * columns; ++i) {
        const int64_t row = i / columns, column = i % columns;
        values[i + (row + 1) * skipped] = own[of_values || is_apart ? first + i : column * rows + row];
      }
    };
    return scope.graph().weight(scope.name(name),
                                computed({heads_, rows, skipped + columns}, {stored}, arrange), false);
  }

  // x [tokens, heads, in] times the transpose of each head's own matrix.
  static Array by_head(Array x, Array matrices) {
    const op::Transpose swap{{1, 0, 2}};
    return x.graph->apply(
        swap, {x.graph->apply(op::Matmul{.transposed = true}, {x.graph->apply(swap, {x}), matrices})});
  }

  Qkv project(const Layer& layer, Array x, const State& heads) override {
    constexpr float kLatentEpsilon = 1e-6F;
    const Scope scope = layer.scope["self_attn"];
    nn::Graph& graph = scope.graph();
    const bool bias = config_.flag("attention_bias"), is_low_rank = config_.has("q_lora_rank");
    Array q = x;
    if (is_low_rank)
      q = rms_norm(scope["q_a_layernorm"], strict_linear(scope["q_a_proj"], x, count("q_lora_rank"), bias),
                   kLatentEpsilon);
    const Scope queries = scope[is_low_rank ? "q_b_proj" : "q_proj"], keys = scope["kv_a_proj_with_mqa"];
    q = linear_of_rows(queries, queries, q, heads_ * (still_ + turning_), false,
                       [&](Source all) { return turning_first(std::move(all), still_); });
    q = reshape(q, {heads_, turning_ + still_});
    q = graph.apply(op::Concat{2},
                    {slice(q, 0, turning_), by_head(slice(q, turning_, still_), expansion(scope, false))});
    const Array k = linear_of_rows(keys, keys, x, rank_ + turning_, bias,
                                   [&](Source all) { return turning_first(std::move(all), rank_); });
    const Array latent = rms_norm(scope["kv_a_layernorm"], slice(k, turning_, rank_), kLatentEpsilon);
    return {reshape(q, {heads_ * heads.head_size}),
            graph.apply(op::Concat{1}, {slice(k, 0, turning_), latent})};
  }

  Array attend(const Layer& layer, const State& state, const Qkv& qkv) override {
    const Array mixed = reshape(DenseDecoder::attend(layer, state, qkv), {heads_, state.head_size});
    return reshape(by_head(mixed, expansion(layer.scope["self_attn"], true)), {heads_ * value_size_});
  }

  int64_t rank_ = config_.size("kv_lora_rank");
  int64_t turning_ = config_.size("qk_rope_head_dim");
  int64_t still_ = config_.size("qk_nope_head_dim");
  int64_t value_size_ = config_.size("v_head_dim");
};

}  // namespace

std::unique_ptr<DenseDecoder> make_deepseek(const Config& config, const DenseFamily& family) {
  return std::make_unique<DeepSeek>(config, family);
}

}  // namespace ingot
