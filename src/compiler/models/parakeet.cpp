// Parakeet TDT: a FastConformer encoder, an LSTM that predicts from the tokens so far, and a joint network
// that picks both a token and how many frames to skip.
#include <cmath>

#include "artifact/task_kind.h"
#include "compiler/models/models.h"
#include "compiler/nn/convolutions.h"
#include "compiler/nn/layers.h"
#include "compiler/readers/settings/speech_settings.h"
#include "ir/ops/conformer.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

constexpr int kSubsampling = 8;
constexpr int64_t kMostFrames = 1 << 18;
constexpr int64_t kMostPieces = 1024;

Array relu(Array x) { return activate(x, op::Activation::kRelu); }
Array sigmoid(Array x) { return activate(x, op::Activation::kSigmoid); }
Array tanh(Array x) { return activate(x, op::Activation::kTanh); }

class Encoder {
 public:
  explicit Encoder(const Config& config) : config_(config) {
    config.require("hidden_act", "silu");
    config.require("subsampling_factor", kSubsampling);
    config.require("subsampling_conv_kernel_size", 3);
    config.require("subsampling_conv_stride", 2);
    if (config.has("num_key_value_heads")) config.require("num_key_value_heads", heads_);
  }

  // `offsets` run from 1 - frames to frames - 1.
  Array operator()(const Scope& scope, Array features, Array offsets) const {
    std::vector<float> frequencies(width_ / 2);
    for (int64_t m = 0; m < width_ / 2; ++m) {
      frequencies[m] =
          static_cast<float>(std::pow(1e4, -2.0 * static_cast<double>(m) / static_cast<double>(width_)));
    }
    const Array waves = rotary(offsets, frequencies, 1);
    Array x = subsample(scope["subsampling"], features);
    if (config_.flag("scale_input", true)) x = scale(x, std::sqrt(static_cast<float>(width_)));
    for (int64_t index = 0; index < config_.size("num_hidden_layers"); ++index) {
      const Scope layer = scope["layers"][index];
      x = x + half_feed_forward(layer["feed_forward1"], layer_norm(layer["norm_feed_forward1"], x));
      x = x + attend(layer["self_attn"], layer_norm(layer["norm_self_att"], x), waves);
      x = x + convolve(layer["conv"], layer_norm(layer["norm_conv"], x));
      x = x + half_feed_forward(layer["feed_forward2"], layer_norm(layer["norm_feed_forward2"], x));
      x = layer_norm(layer["norm_out"], x);
    }
    return x;
  }

 private:
  Array subsample(const Scope& scope, Array features) const {
    const int64_t channels = config_.size("subsampling_conv_channels", 256);
    const int64_t bands = ceil_div(features.width(), kSubsampling);
    const Scope layers = scope["layers"];
    Array x = relu(halving_conv2d(layers[0], reshape(features, {features.width(), 1}), channels));
    for (const int64_t stage : {2, 5}) {
      x = halving_conv2d(layers[stage], x, channels);
      x = relu(rearranged_linear(layers[stage + 1], x, {.shape = {channels, channels, 1, 1}, .bias = true}));
    }
    // PyTorch flattens a frame channel by channel, and here its bands come first.
    return rearranged_linear(scope["linear"], reshape(x, {bands * channels}),
                             {.shape = {width_, bands * channels}, .bias = true, .column = [=](int64_t i) {
                                return i % channels * bands + i / channels;
                              }});
  }

  Array half_feed_forward(const Scope& scope, Array x) const {
    x = silu(linear(scope["linear1"], x, config_.size("intermediate_size"), bias_));
    return scale(linear(scope["linear2"], x, width_, bias_), 0.5F);
  }

  Array attend(const Scope& scope, Array x, Array waves) const {
    const int64_t head_size = width_ / heads_, half = width_ / 2;
    // The checkpoint alternates sines and cosines. The reshape does nothing but keep the layers' projections
    // from being merged, which would hold them all in memory at once.
    const Array r = rearranged_linear(
        scope["relative_k_proj"], reshape(waves, {width_}),
        {.shape = {width_, width_}, .column = [=](int64_t i) { return 2 * (i % half) + (i < half); }});
    const auto project = [&](const char* name) { return linear(scope[name], x, width_, bias_); };
    const auto bias = [&](const char* name) {
      return scope.graph().constant(scope.name(name), scope.require(name, {heads_, head_size})->all_floats());
    };
    const op::RelativeAttention options{static_cast<int>(head_size),
                                        1 / std::sqrt(static_cast<float>(head_size))};
    const Array mixed = scope.graph().apply(options, {project("q_proj"), project("k_proj"), project("v_proj"),
                                                      r, bias("bias_u"), bias("bias_v")});
    return linear(scope["o_proj"], mixed, width_, bias_);
  }

  Array convolve(const Scope& scope, Array x) const {
    const bool bias = config_.flag("convolution_bias", true);
    const auto half = [&](int64_t index) {
      return rearranged_linear(scope["pointwise_conv1"], x,
                               {.shape = {2 * width_, width_, 1}, .bias = bias, .parts = 2, .part = index});
    };
    const Array value = half(0);
    x = value * sigmoid(half(1));
    x = silu(
        normed_conv1d(scope["depthwise_conv"], scope["norm"], x, config_.size("conv_kernel_size", 9), bias));
    return rearranged_linear(scope["pointwise_conv2"], x, {.shape = {width_, width_, 1}, .bias = bias});
  }

  const Config& config_;
  int64_t width_ = config_.size("hidden_size");
  int64_t heads_ = config_.size("num_attention_heads");
  bool bias_ = config_.flag("attention_bias", true);
};

// predict(a token for each piece, then each layer's h and c) -> (prediction, then the new ones)
void build_predictor(nn::Builder& builder, int64_t vocabulary, int64_t width, int64_t layers) {
  nn::Graph& graph = builder.function("predict");
  const Scope scope(graph, "decoder");
  const Dim rows = graph.symbol("rows", kMostPieces);
  Array x = embedding(scope["embedding"], graph.input("token", {DType::kI32, {rows}}), vocabulary, width);
  std::vector<Array> states;
  for (int64_t layer = 0; layer < layers; ++layer) {
    const auto gates_from = [&](const char* side, Array input) {
      return graph.apply(op::Linear{},
                         {input, scope["lstm"].matrix(str("weight_{}_l{}", side, layer), 4 * width, width),
                          scope["lstm"].tensor(str("bias_{}_l{}", side, layer), {4 * width})});
    };
    const Array h = graph.input(str("h{}", layer), {DType::kF32, {rows, width}});
    Array c = graph.input(str("c{}", layer), {DType::kF32, {rows, width}});
    const Array gates = gates_from("ih", x) + gates_from("hh", h);
    const Array openings = sigmoid(gates);
    const auto gate = [&](int64_t index) { return slice(openings, index * width, width); };
    c = gate(1) * c + gate(0) * tanh(slice(gates, 2 * width, width));
    x = gate(3) * tanh(c);
    states.insert(states.end(), {x, c});
  }
  graph.output("prediction", linear(scope["decoder_projector"], x, width, true));
  for (size_t i = 0; i < states.size(); ++i)
    graph.output(str("next_{}{}", i % 2 == 0 ? 'h' : 'c', i / 2), states[i]);
}

}  // namespace

Json build_parakeet(nn::Builder& builder) {
  const Config& config = builder.checkpoint().config;
  const Config encoder = config.section("encoder_config");
  const int64_t vocabulary = config.size("vocab_size"), width = config.size("decoder_hidden_size", 640);
  const auto bins = static_cast<int>(encoder.size("num_mel_bins", 80));
  const Json::Array durations =
      config.has("durations") ? config.list("durations") : Json::Array{0, 1, 2, 3, 4};
  config.require("hidden_act", "relu");
  require_plain_greedy(builder.checkpoint(), vocabulary);

  nn::Graph& encode = builder.function("encode");
  const Array features =
      encode.input("features", {DType::kF32, {encode.symbol("frames", kMostFrames), bins}});
  const Dim offsets = 2 * encode.symbol("reach", kMostFrames) + 1;
  const Array encoded =
      Encoder(encoder)(Scope(encode, "encoder"), features, encode.input("offsets", {DType::kI32, {offsets}}));
  encode.output("projected", linear(Scope(encode, "encoder_projector"), encoded, width, true));
  encode.output("encoded", encoded);

  build_predictor(builder, vocabulary, width, config.size("num_decoder_layers", 2));

  nn::Graph& joint = builder.function("joint");
  const Type rows{DType::kF32, {joint.symbol("rows", kMostPieces), width}};
  const Array frame = joint.input("frame", rows);
  const Array both = relu(frame + joint.input("prediction", rows));
  joint.output("logits", linear(Scope(joint, "joint.head"), both, vocabulary + std::ssize(durations), true));

  return Json::Object{{"kind", name_of(TaskKind::kTranscribeTransducer)},
                      {"mel", checked_mel(builder.checkpoint(), audio::MelSettings::per_bin(bins))},
                      {"subsampling", kSubsampling},
                      {"blank", config.integer("blank_token_id", vocabulary - 1)},
                      {"durations", durations},
                      {"most_tokens_a_frame", config.size("max_symbols_per_step", 10)}};
}

}  // namespace ingot
