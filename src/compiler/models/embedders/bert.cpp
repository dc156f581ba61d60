// BERT and its relatives: learned positions, attention both ways, and a norm after each branch.
#include <bit>
#include <cmath>

#include "compiler/models/decoder_parts.h"
#include "compiler/models/embedders/embedder.h"
#include "compiler/nn/activations.h"
#include "compiler/nn/layers.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

// What a family calls the parts of a layer.
struct EncoderNames {
  const char *layers, *query, *key, *value, *mix, *mix_norm, *up, *down, *norm;
};

constexpr EncoderNames kBertNames = {
    "encoder.layer",        "attention.self.query",   "attention.self.key",
    "attention.self.value", "attention.output.dense", "attention.output.LayerNorm",
    "intermediate.dense",   "output.dense",           "output.LayerNorm"};
constexpr EncoderNames kMpnetNames = {"encoder.layer",      "attention.attn.q", "attention.attn.k",
                                      "attention.attn.v",   "attention.attn.o", "attention.LayerNorm",
                                      "intermediate.dense", "output.dense",     "output.LayerNorm"};
// Readers drop the "transformer." of a model that was saved without a head.
constexpr EncoderNames kDistilNames = {"layer",           "attention.q_lin",   "attention.k_lin",
                                       "attention.v_lin", "attention.out_lin", "sa_layer_norm",
                                       "ffn.lin1",        "ffn.lin2",          "output_layer_norm"};

struct EncoderFamily {
  std::string_view model_type;
  const char* body;  // the scope that a model with a head puts it in
  const EncoderNames* names;
  // A classifier's two layers; the first lies in the body if it is the pooler.
  const char *pooler, *classifier;
  bool has_segments = true;
  bool counts_from_padding = false;
  bool biases_by_distance = false;
};

constexpr EncoderFamily kEncoderFamilies[] = {
    {"bert", "bert", &kBertNames, "pooler.dense", "classifier"},
    {"distilbert", "distilbert", &kDistilNames, "pre_classifier", "classifier", false},
    {"roberta", "roberta", &kBertNames, "classifier.dense", "classifier.out_proj", true, true},
    {"xlm-roberta", "roberta", &kBertNames, "classifier.dense", "classifier.out_proj", true, true},
    {"mpnet", "mpnet", &kMpnetNames, "classifier.dense", "classifier.out_proj", false, true, true},
};

const EncoderFamily* find_encoder_family(const Config& config) {
  const auto* found =
      std::ranges::find(kEncoderFamilies, config.text("model_type", ""), &EncoderFamily::model_type);
  return found == std::end(kEncoderFamilies) ? nullptr : found;
}

Scope body_of(nn::Graph& graph, const EncoderFamily& family) {
  const Scope nested(graph, family.body);
  return nested.find("embeddings.word_embeddings.weight") ? nested : Scope(graph);
}

// MPNet's buckets are as T5's: exact up to 8, and then wider and wider up to 128.
Array distance_bias(const Scope& scope, int64_t heads, int64_t buckets) {
  constexpr int64_t kReach = 128, kExact = 8, kEachWay = 16;
  const std::vector<float> stored = scope.require("weight", {buckets, heads})->all_floats();
  std::vector<float> table;
  for (int64_t head = 0; head < heads; ++head) {
    for (int64_t distance = -kReach; distance <= kReach; ++distance) {
      const int64_t size = std::abs(distance);
      // Two buckets for each doubling, which in integers is one for each doubling of the square.
      const int64_t bucket = size < kExact ? size
                                           : kExact - 1 +
                                                 static_cast<int64_t>(std::bit_width(
                                                     static_cast<uint64_t>(size * size / (kExact * kExact))));
      table.push_back(
          stored[(std::min(bucket, kEachWay - 1) + (distance > 0 ? kEachWay : 0)) * heads + head]);
    }
  }
  return scope.graph().weight(scope.name("weight"), from_floats({heads, 2 * kReach + 1}, std::move(table)),
                              false);
}

class TextEncoder {
 public:
  TextEncoder(const Config& config, const EncoderFamily& family) : config_(config), family_(family) {
    config.require("position_embedding_type", "absolute");
    config.require("is_decoder", false);
    config.require("relative_attention_num_buckets", 32);
    if (width_ % heads_ != 0)
      config.reject(is_distilled_ ? "n_heads" : "num_attention_heads", "a divisor of the width");
    check_heads(config, heads_, heads_, width_ / heads_);
  }

  Json build(nn::Builder& builder) const {
    builder.ignore_parts({"pooler.", "cls.", "lm_head.", "vocab_transform.", "vocab_layer_norm.",
                          "vocab_projector.", "embeddings.token_type_ids"});
    const auto [graph, ids, positions, output_rows] = DecoderInputs(builder);
    const Scope body = body_of(graph, family_), tables = body["embeddings"];
    const int64_t places = config_.size("max_position_embeddings", 512);
    Array x = embedding(tables["word_embeddings"], ids, config_.size("vocab_size"), width_) +
              embedding(tables["position_embeddings"], positions, places, width_);
    if (family_.has_segments) x = x + segments(tables["token_type_embeddings"], ids);
    x = norm(tables["LayerNorm"], x);
    const Array bias = family_.biases_by_distance
                           ? distance_bias(body["encoder.relative_attention_bias"], heads_, 32)
                           : Array{};

    const EncoderNames& names = *family_.names;
    const Scope layers =
        is_distilled_ && !body.path().empty() ? body["transformer"][names.layers] : body[names.layers];
    for (int64_t index = 0; index < layers_; ++index) {
      const Scope layer = layers[index];
      Array mixed = self_attention(layer, x, bias);
      if (index == layers_ - 1) {
        x = take_rows(x, output_rows);
        mixed = take_rows(mixed, output_rows);
      }
      x = norm(layer[names.mix_norm], x + linear(layer[names.mix], mixed, width_, true));
      const Array wide = activate(linear(layer[names.up], x, hidden_, true), activation_);
      x = norm(layer[names.norm], x + linear(layer[names.down], wide, width_, true));
    }
    graph.output("states", x);

    if (!family_.counts_from_padding) return Json::Object{{"context_limit", places}};
    const int64_t padding = family_.biases_by_distance ? 1 : config_.integer("pad_token_id", 1);
    if (padding < 0 || padding + 1 >= places) config_.reject("pad_token_id", "an id below the last position");
    return Json::Object{{"context_limit", places - padding - 1}, {"padding_id", padding}};
  }

 private:
  int64_t size(std::string_view usual, std::string_view distilled, int64_t fallback) const {
    return config_.size(is_distilled_ ? distilled : usual, fallback);
  }

  Array segments(const Scope& scope, Array ids) const {
    const int64_t kinds = config_.size("type_vocab_size", 2);
    nn::Graph& graph = scope.graph();
    if (kinds > 1)
      return embedding(scope, graph.input("segments", graph.function().values[ids.id].type), kinds, width_);
    return scope.tensor("weight", {1, width_});
  }

  // The first checkpoints kept TensorFlow's names.
  Array norm(const Scope& scope, Array x) const {
    if (!scope.find("gamma")) return layer_norm(scope, x, epsilon_);
    return scope.graph().apply(op::Norm{.epsilon = epsilon_, .centred = true},
                               {x, scope.tensor("gamma", {width_}), scope.tensor("beta", {width_})});
  }

  Array self_attention(const Scope& layer, Array x, Array bias) const {
    const EncoderNames& names = *family_.names;
    const Array q = linear(layer[names.query], x, width_, true);
    const Array k = linear(layer[names.key], x, width_, true);
    const Array v = linear(layer[names.value], x, width_, true);
    const State state{.name = "scratch",
                      .kv_heads = static_cast<int>(heads_),
                      .head_size = static_cast<int>(width_ / heads_)};
    const op::Attention options{.scale = 1 / std::sqrt(static_cast<float>(state.head_size)), .causal = false};
    return layer.graph().apply(options, {q, k, v, {}, bias}, layer.graph().builder().state(state));
  }

  const Config& config_;
  const EncoderFamily& family_;
  bool is_distilled_ = family_.names == &kDistilNames;
  int64_t layers_ = size("num_hidden_layers", "n_layers", is_distilled_ ? 6 : 12);
  int64_t width_ = size("hidden_size", "dim", 768);
  int64_t hidden_ = size("intermediate_size", "hidden_dim", 3072);
  int64_t heads_ = size("num_attention_heads", "n_heads", 12);
  float epsilon_ = static_cast<float>(is_distilled_ ? 1e-12 : config_.positive("layer_norm_eps", 1e-12));
  op::Activation activation_ =
      nn::read_activation(config_, is_distilled_ ? "activation" : "hidden_act", "gelu");
};

}  // namespace

bool is_text_encoder(const Config& config) { return find_encoder_family(config) != nullptr; }

Json build_text_encoder(nn::Builder& builder) {
  const Config& config = builder.checkpoint().config;
  return TextEncoder(config, *find_encoder_family(config)).build(builder);
}

Array relevance_logit(nn::Graph& graph, Array first) {
  const EncoderFamily& family = *find_encoder_family(graph.builder().checkpoint().config);
  const Scope root(graph),
      pooler = (family.model_type == "bert" ? body_of(graph, family) : root)[family.pooler];
  const Array pooled =
      activate(linear(pooler, first, first.width(), true),
               family.names == &kDistilNames ? op::Activation::kRelu : op::Activation::kTanh);
  return linear(root[family.classifier], pooled, 1, true);
}

}  // namespace ingot
