#include "compiler/models/whisper_encoder.h"

#include <cmath>

#include "compiler/nn/layers.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

// Each row holds all the sines of its position, then all the cosines.
Array sinusoids(const Scope& scope, Array x) {
  const int64_t positions = x.graph->function().values[x.id].type.shape[0].fixed();
  const Shape shape{positions, x.width()};
  if (scope.find("weight")) return scope.tensor("weight", shape);

  const int64_t half = x.width() / 2;
  std::vector<float> table(positions * x.width());
  for (int64_t i = 0; i < half; ++i) {
    const double frequency = std::pow(1e4, -static_cast<double>(i) / static_cast<double>(half - 1));
    for (int64_t position = 0; position < positions; ++position) {
      const double angle = static_cast<double>(position) * frequency;
      table[position * x.width() + i] = static_cast<float>(std::sin(angle));
      table[position * x.width() + half + i] = static_cast<float>(std::cos(angle));
    }
  }
  return scope.graph().weight(scope.name("weight"), from_floats(shape, std::move(table)), false);
}

}  // namespace

Array whisper_self_attention(const Scope& layer, Array x, const State& state, bool causal) {
  const Scope scope = layer["self_attn"];
  const int64_t width = x.width();
  x = layer_norm(layer["self_attn_layer_norm"], x);
  const Array q = linear(scope["q_proj"], x, width, true);
  const Array k = linear(scope["k_proj"], x, width);
  const Array v = linear(scope["v_proj"], x, width, true);
  const op::Attention options{.scale = 1 / std::sqrt(static_cast<float>(state.head_size)), .causal = causal};
  return linear(scope["out_proj"], attend(state, options, q, k, v), width, true);
}

Array whisper_feed_forward(const Scope& layer, Array x, int64_t hidden) {
  const Array wide = linear(layer["fc1"], layer_norm(layer["final_layer_norm"], x), hidden, true);
  return linear(layer["fc2"], gelu(wide), x.width(), true);
}

Array whisper_encoder(const Scope& scope, Array features, const WhisperEncoderSizes& sizes,
                      int scratch_group) {
  if (sizes.width % sizes.heads != 0) {
    refuse("{}: {} heads do not divide the encoder's width of {}. Restore it from the published checkpoint",
           scope.graph().builder().checkpoint().config.origin(), sizes.heads, sizes.width);
  }
  const State scratch{.name = scope.name("scratch"),
                      .group = scratch_group,
                      .kv_heads = static_cast<int>(sizes.heads),
                      .head_size = static_cast<int>(sizes.width / sizes.heads)};
  Array x = gelu(conv1d(scope["conv1"], features, sizes.width, {.size = 3, .before = 1, .after = 1}));
  x = gelu(conv1d(scope["conv2"], x, sizes.width, {.size = 3, .stride = 2, .before = 1, .after = 1}));
  x = x + sinusoids(scope["embed_positions"], x);
  for (int64_t index = 0; index < sizes.layers; ++index) {
    const Scope layer = scope["layers"][index];
    x = x + whisper_self_attention(layer, x, scratch, false);
    x = x + whisper_feed_forward(layer, x, sizes.hidden);
  }
  return layer_norm(scope["layer_norm"], x);
}

}  // namespace ingot
