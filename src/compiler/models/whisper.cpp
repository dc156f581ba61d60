// Whisper: an encoder over 30 s of sound, and a decoder that attends to it.
#include <cmath>

#include "compiler/models/models.h"
#include "compiler/models/whisper_encoder.h"
#include "compiler/models/whisper_task.h"
#include "compiler/nn/layers.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

enum Group : uint8_t { kTextGroup, kAudioGroup, kScratch };

class Whisper {
 public:
  explicit Whisper(const Checkpoint& checkpoint)
      : config_(checkpoint.config), alignment_heads_(whisper_alignment_heads(checkpoint)) {
    config_.require("activation_function", "gelu");
    config_.require("scale_embedding", false);
    if (width_ % heads_ != 0) config_.reject("decoder_attention_heads", "a divisor of d_model");
  }

  // Leaves every layer's keys and values of the sound in the state, once for all the tokens of a window.
  void encode(nn::Graph& graph) const {
    const Array features = graph.input("features", {DType::kF32, {2 * audio_positions_, mels_}});
    const Array audio = whisper_encoder(Scope(graph, "model.encoder"), features, encoder_, kScratch);
    graph.output("encoder", audio);
    for (int64_t index = 0; index < layers_; ++index) {
      const Scope cross = Scope(graph, "model.decoder.layers")[index]["encoder_attn"];
      // Under a name of its own, or all the layers' products would merge into one of hundreds of megabytes.
      const Array source = reshape(audio, {width_});
      const Array k = linear(cross["k_proj"], source, width_);
      remember(state(cross, kAudioGroup), k, linear(cross["v_proj"], source, width_, true));
      output_alignment_heads("keys", index, k);
    }
  }

  void forward(nn::Graph& graph) const {
    const Scope decoder(graph, "model.decoder");
    Array x = embed(decoder);
    const Array output_rows = graph.input("output_rows", {DType::kI32, {graph.symbol("outputs", context_)}});
    for (int64_t index = 0; index < layers_; ++index) x = block(decoder["layers"][index], x).result;
    x = layer_norm(decoder["layer_norm"], take_rows(x, output_rows));
    graph.output("logits", output_head(Scope(graph, "proj_out"), decoder["embed_tokens"], x, vocabulary_));
  }

  // With the keys from `encode`, these queries tell where in the sound each token looks.
  void align(nn::Graph& graph) const {
    const Scope decoder(graph, "model.decoder");
    Array x = embed(decoder);
    for (int64_t index = 0; index <= alignment_heads_.back().layer; ++index) {
      const Block made = block(decoder["layers"][index], x);
      output_alignment_heads("queries", index, made.audio_queries);
      x = made.result;
    }
  }

 private:
  struct Block {
    Array result;
    Array audio_queries;
  };

  Array embed(const Scope& decoder) const {
    nn::Graph& graph = decoder.graph();
    const Type per_token{DType::kI32, {graph.symbol("tokens", context_)}};
    const Array ids = graph.input("tokens", per_token);
    const Array positions = graph.input("positions", per_token);
    const Array words = embedding(decoder["embed_tokens"], ids, vocabulary_, width_);
    return words + embedding(decoder["embed_positions"], positions, context_, width_);
  }

  Block block(const Scope& layer, Array x) const {
    x = x + whisper_self_attention(layer, x, state(layer["self_attn"], kTextGroup), true);
    const Scope cross = layer["encoder_attn"];
    const Array q = linear(cross["q_proj"], layer_norm(layer["encoder_attn_layer_norm"], x), width_, true);
    const op::Attention unmasked{.scale = 1 / std::sqrt(static_cast<float>(head_size_)), .causal = false};
    x = x + linear(cross["out_proj"], attend(state(cross, kAudioGroup), unmasked, q), width_, true);
    return {x + whisper_feed_forward(layer, x, hidden_), q};
  }

  State state(const Scope& scope, Group group) const {
    return {scope.path(), group, static_cast<int>(heads_), static_cast<int>(head_size_)};
  }

  void output_alignment_heads(std::string_view name, int64_t layer, Array all_heads) const {
    for (const AlignmentHead& each : alignment_heads_) {
      if (each.layer != layer) continue;
      all_heads.graph->output(str("{}.{}.{}", name, layer, each.head),
                              slice(all_heads, each.head * head_size_, head_size_));
    }
  }

  const Config& config_;
  std::vector<AlignmentHead> alignment_heads_;
  int64_t mels_ = config_.size("num_mel_bins");
  int64_t audio_positions_ = config_.size("max_source_positions", 1500);
  int64_t context_ = config_.size("max_target_positions", 448);
  int64_t vocabulary_ = config_.size("vocab_size");
  int64_t width_ = config_.size("d_model");
  int64_t layers_ = config_.size("decoder_layers");
  int64_t heads_ = config_.size("decoder_attention_heads");
  int64_t head_size_ = width_ / heads_;
  int64_t hidden_ = config_.size("decoder_ffn_dim");
  WhisperEncoderSizes encoder_{config_.size("encoder_layers"), width_,
                               config_.size("encoder_attention_heads"), config_.size("encoder_ffn_dim")};
};

}  // namespace

Json build_whisper(nn::Builder& builder) {
  const Whisper model(builder.checkpoint());
  builder.ignore_parts({"k_proj.bias"});  // converters add it, and it moves all of a query's scores alike
  model.encode(builder.function("encode"));
  model.forward(builder.function("forward"));
  model.align(builder.function("align"));
  return whisper_task(builder.checkpoint());
}

}  // namespace ingot
