// Voxtral and Voxtral Realtime: an audio encoder whose frames, four at a time, become embeddings of a
// Mistral.
#include <cmath>

#include "artifact/task_kind.h"
#include "compiler/models/decoder_parts.h"
#include "compiler/models/dense_decoder.h"
#include "compiler/models/models.h"
#include "compiler/models/rope.h"
#include "compiler/models/whisper_encoder.h"
#include "compiler/nn/layers.h"
#include "compiler/readers/settings/speech_settings.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

constexpr int kEncoderGroup = 1;
constexpr int kStackedFrames = 4;
constexpr int64_t kMelFramesPerToken = 8;

// Mistral's turns, with one [AUDIO] where a recording's embeddings go.
constexpr const char* kChatTemplate = R"({{- '<s>' }}
{%- for message in messages %}
  {%- set marks = {'system': ['[SYSTEM_PROMPT]', '[/SYSTEM_PROMPT]'], 'user': ['[INST]', '[/INST]'],
                   'assistant': ['', '</s>']} %}
  {%- if message.role not in marks or tools %}
    {{- raise_exception('Voxtral takes only system, user and assistant messages, and no tools') }}
  {%- endif %}
  {{- marks[message.role][0] }}
  {%- if message.content is string %}
    {{- message.content }}
  {%- else %}
    {%- for part in message.content %}
      {{- '[BEGIN_AUDIO][AUDIO]' if part.type == 'audio' else part.text }}
    {%- endfor %}
  {%- endif %}
  {{- marks[message.role][1] }}
{%- endfor %})";

// Tekken's control tokens.
enum Control : uint8_t {
  kBos = 1,
  kEos = 2,
  kInst = 3,
  kEndInst = 4,
  kAudio = 24,
  kBeginAudio = 25,
  kStreamingPad = 32,
  kTranscribe = 34
};

Json ids(std::initializer_list<Control> controls) {
  return Json::list(std::vector<int>(controls.begin(), controls.end()));
}

Array project(nn::Graph& graph, Array frames, const Config& config) {
  config.require("projector_hidden_act", "gelu");
  const Scope projector(graph, "multi_modal_projector");
  const int64_t width = config.section("text_config").size("hidden_size");
  const Array stacked = unfold(frames, {.size = kStackedFrames, .stride = kStackedFrames});
  return linear(projector["linear_2"], gelu(linear(projector["linear_1"], stacked, width)), width);
}

// A causal encoder with a sliding window. Its input starts with the three mel frames before the new ones,
// which is all that the convolutions remember; `mask` zeroes the second one's padding when a stream begins.
void build_streaming_encoder(nn::Builder& builder, const Config& model) {
  const Config config = model.section("audio_config");
  config.require("hidden_act", "silu");
  config.require("activation_function", "gelu");
  const int64_t width = config.size("hidden_size");
  const int64_t head_size = config.size("head_dim", 64);
  const int64_t inner = config.size("num_attention_heads") * head_size;
  const auto epsilon = static_cast<float>(config.positive("rms_norm_eps", 1e-5));
  const RopeTable rope_table = read_rope(config, head_size);

  nn::Graph& graph = builder.function("encode");
  const Dim tokens = graph.symbol("tokens", 4096);
  Array x = graph.input("features",
                        {DType::kF32, {kMelFramesPerToken * tokens + 3, config.size("num_mel_bins", 128)}});
  const Array mask = graph.input("mask", {DType::kF32, {kMelFramesPerToken * tokens + 1, 1}});
  const Array positions = graph.input("positions", {DType::kI32, {kStackedFrames * tokens}});

  const Scope tower(graph, "audio_tower");
  const Array angles = rotary(positions, rope_table.frequencies, rope_table.amplitude);
  x = gelu(conv1d(tower["embedder"]["conv1"], x, width, {.size = 3})) * mask;
  x = gelu(conv1d(tower["embedder"]["conv2"], x, width, {.size = 3, .stride = 2}));
  for (int64_t index = 0; index < config.size("num_hidden_layers"); ++index) {
    const Scope layer = tower["layers"][index];
    const Scope scope = layer["self_attn"];
    const Array h = rms_norm(layer["self_attn_layer_norm"], x, epsilon);
    const Array q = linear(scope["q_proj"], h, inner, true);
    const Array k = linear(scope["k_proj"], h, inner);
    const Array v = linear(scope["v_proj"], h, inner, true);
    const State state{scope.path(), kEncoderGroup, static_cast<int>(inner / head_size),
                      static_cast<int>(head_size)};
    const op::Attention sliding{.scale = 1 / std::sqrt(static_cast<float>(head_size)),
                                .window = static_cast<int>(config.size("sliding_window", 750))};
    const Array mixed = attend(state, sliding, rope(q, angles, head_size), rope(k, angles, head_size), v);
    x = x + linear(scope["o_proj"], mixed, width, true);
    x = x + swiglu(layer["mlp"], rms_norm(layer["final_layer_norm"], x, epsilon),
                   config.size("intermediate_size"), false, true);
  }
  graph.output("embeddings", project(graph, rms_norm(tower["norm"], x, epsilon), model));
}

// The delay modulates each layer's second norm. It is fixed for a stream, so the gains are worked out once.
void build_conditioning(nn::Builder& builder, const Config& text) {
  constexpr int64_t kBottleneck = 32;
  const int64_t width = text.size("hidden_size");
  std::vector<float> frequencies(width / 2);
  for (size_t i = 0; i < frequencies.size(); ++i) {
    frequencies[i] =
        static_cast<float>(std::pow(1e4, -static_cast<double>(i) / static_cast<double>(frequencies.size())));
  }
  nn::Graph& graph = builder.function("condition");
  const Array delay = rotary(graph.input("delay", {DType::kI32, {1}}), frequencies, 1);
  for (int64_t index = 0; index < text.size("num_hidden_layers"); ++index) {
    const Scope layer = Scope(graph, "language_model.model.layers")[index];
    const Scope ada = layer["ada_rms_norm"];
    const Array change = linear(ada["linear2"], gelu(linear(ada["linear1"], delay, kBottleneck)), width);
    graph.output(str("gain_{}", index),
                 scale(change, 1, 1) * layer["post_attention_layernorm"].tensor("weight", {width}));
  }
}

}  // namespace

Json build_voxtral(nn::Builder& builder) {
  constexpr int64_t kWindowFrames = 3000;
  const Config& config = builder.checkpoint().config;
  config.require("audio_token_id", int{kAudio});
  // What transformers takes for the keys that are left out.
  const Config text = config.section("text_config")
                          .with_defaults({{"num_key_value_heads", 8},
                                          {"head_dim", 128},
                                          {"rms_norm_eps", 1e-5},
                                          {"rope_theta", 1e8},
                                          {"max_position_embeddings", 131072}});
  const auto windows =
      text["model_type"] == Json("mistral") ? DenseFamily::Windows::kEveryLayer : DenseFamily::Windows::kNone;
  const Config audio = config.section("audio_config");
  audio.require("activation_function", "gelu");
  audio.require("max_source_positions", kWindowFrames / 2);
  const auto bins = static_cast<int>(audio.size("num_mel_bins", 128));

  nn::Graph& graph = builder.function("encode");
  const Array frames = whisper_encoder(Scope(graph, "audio_tower"),
                                       graph.input("features", {DType::kF32, {kWindowFrames, bins}}),
                                       {.layers = audio.size("num_hidden_layers"),
                                        .width = audio.size("hidden_size"),
                                        .heads = audio.size("num_attention_heads"),
                                        .hidden = audio.size("intermediate_size")},
                                       kEncoderGroup);
  graph.output("embeddings", project(graph, frames, config));

  Json task = build_dense_decoder(builder, text,
                                  {.windows = windows, .scope = "language_model", .adds_embeddings = true});
  task.set("kind", name_of(TaskKind::kTranscribePrompted));
  task.set("chat_template", kChatTemplate);
  task.set("audio_token", int{kAudio});
  task.set("mel", checked_mel(builder.checkpoint(), audio::MelSettings::relative_floor(bins)));
  task.set("encoder_rows", kWindowFrames / 2);
  task.set("before_audio", ids({kBos, kInst, kBeginAudio}));
  task.set("after_request", ids({kEndInst}));
  task.set("language_prefix", "lang:");
  task.set("transcribe", ids({kTranscribe}));
  task.set("end_tokens", ids({kEos}));
  return task;
}

Json build_voxtral_realtime(nn::Builder& builder) {
  const Config& config = builder.checkpoint().config;
  config.require("downsample_factor", kStackedFrames);
  config.require("audio_length_per_tok", kMelFramesPerToken);
  const Config text = config.section("text_config");
  require_plain_greedy(builder.checkpoint(), text.size("vocab_size"));
  build_streaming_encoder(builder, config);
  build_conditioning(builder, text);
  Json task = build_dense_decoder(builder, text,
                                  {.windows = DenseFamily::Windows::kEveryLayer,
                                   .scope = "language_model",
                                   .adds_embeddings = true,
                                   .takes_gains = true});
  task.set("kind", name_of(TaskKind::kTranscribeStream));
  const auto bins = static_cast<int>(config.section("audio_config").size("num_mel_bins", 128));
  task.set("mel", checked_mel(builder.checkpoint(), audio::MelSettings::fixed_floor(bins)));
  task.set("first_token", int{kBos});
  task.set("pad_token", int{kStreamingPad});
  task.set("end_token", int{kEos});
  // The rest are counted in tokens.
  task.set("silence_before", 32);
  task.set("silence_after", 11);
  task.set("default_delay", config.size("default_num_delay_tokens", 6));
  task.set("delays", Json::list(std::array{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 30}));
  return task;
}

}  // namespace ingot
