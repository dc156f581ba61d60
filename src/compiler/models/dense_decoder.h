// Llama and its relatives. A family is a row of traits in families.cpp, and if those cannot say all, also a
// class that replaces a part of this one.
#pragma once

#include "compiler/models/decoder_parts.h"
#include "compiler/models/rope.h"
#include "compiler/nn/layers.h"

namespace ingot {

class DenseDecoder;

// How a relative of Llama differs from it.
struct DenseFamily {
  enum class Norms : uint8_t { kRms, kRmsPlusOne, kLayer, kLayerWithoutShift, kLayerWithoutWeights };
  // Where a layer's norms are. In parallel, its two branches read one.
  enum class Block : uint8_t { kPreNorm, kPostNorm, kSandwich, kParallel };
  enum class QkNorms : uint8_t { kNone, kEachHead, kOwnForEachHead, kAllHeads };
  // Which layers have a window, unless layer_types says. Most need use_sliding_window to be set.
  enum class Windows : uint8_t {
    kNone,
    kEveryLayer,
    kAllButEveryFew,  // by sliding_window_pattern
    kEveryLayerIfAsked,
    kLateLayersIfAsked,
    kEvenLayersIfAsked,
    kUnturnedLayersIfAsked,
  };
  // Fixed, or left to a key of the configuration.
  struct Switch {
    constexpr Switch(bool value) : fixed(value) {}
    constexpr Switch(const char* name) : key(name) {}
    bool in(const Config& config) const { return key != nullptr ? config.flag(key) : fixed; }

    bool fixed = false;
    const char* key = nullptr;
  };

  Norms norms = Norms::kRms;
  Block block = Block::kPreNorm;
  bool second_parallel_norm = false;  // where use_parallel_residual is set, each branch keeps its own
  QkNorms qk_norms = QkNorms::kNone;
  Switch qkv_bias = "attention_bias";
  Switch out_bias = "attention_bias";
  Switch mlp_bias = "mlp_bias";
  bool head_bias = false;
  bool gated = true;
  bool scales_embeddings = false;  // by the root of the width
  Windows windows = Windows::kNone;
  bool turns_neighbours = false;      // RoPE pairs the features 2i and 2i + 1
  bool turns_windows_only = false;    // beside windowed layers, the others have no positions
  bool rope_by_kind = false;          // windowed layers have a RoPE of their own
  const char* expert_size = nullptr;  // the key of an expert's hidden size, if there are experts
  // The family's own keys for Llama's, as "theirs=ours ...".
  std::string_view aliases;
  // JSON: those of its configuration class in transformers, where they differ from Llama's. An option that
  // Llama lacks, such as logit_scale, is followed if it is here, and is otherwise refused.
  std::string_view defaults = "{}";
  std::unique_ptr<DenseDecoder> (*make)(const Config&, const DenseFamily&) = nullptr;

  // For a decoder within a larger model.
  const char* scope = "";
  bool adds_embeddings = false;  // `forward` also takes [tokens, width], to add to the tokens' own
  bool takes_gains = false;      // and then the gain of each layer's second norm
};

class DenseDecoder {
 public:
  DenseDecoder(const Config& config, const DenseFamily& family);
  virtual ~DenseDecoder() = default;

  // Refuses the settings that build() would, without any tensor.
  void check() const;
  // Records the function `forward`, and returns the description of a task that generates text.
  Json build(nn::Builder& builder);

 protected:
  using Array = nn::Array;
  using Scope = nn::Scope;

  struct Layer {
    Scope scope;
    int64_t index = 0;
    int64_t window = 0;  // 0 for none
    Array stream;        // the residual stream, as the branch at hand finds it
  };
  struct Qkv {
    Array q, k, v;
  };

  virtual Array embed(const Scope& model);
  // A layer's first branch.
  virtual Array mix(const Layer& layer, Array x);
  // The heads of a layer's keys and values, with no name yet.
  virtual State heads_of(int64_t index) const;
  virtual Qkv project(const Layer& layer, Array x, const State& heads);
  virtual Array attend(const Layer& layer, const State& state, const Qkv& qkv);
  // A layer's second branch, added to `residual` if that is given.
  virtual Array feed_forward(const Layer& layer, Array x, Array residual);
  virtual Array finish_layer(const Layer& /*layer*/, Array x) { return x; }
  // From the normed states of the rows that are wanted.
  virtual Array head(const Scope& root, Array x);
  virtual bool slides(int64_t index) const;
  virtual bool has_experts(int64_t index) const;
  virtual op::Attention attention_options(const Layer& layer, const State& state) const;
  // The head whose features RoPE turns.
  virtual int64_t rope_size(int64_t index) const { return heads_of(index).head_size; }

  bool follows(std::string_view key) const { return defaults_.mentions(key); }
  int count(std::string_view key) const { return static_cast<int>(config_.size(key)); }
  // Of each run of `size` features; with 0, of whole rows.
  Array norm(const Scope& scope, Array x, int64_t size = 0) const;
  // In the last layer every row has left its keys and values, so only those that need logits go on.
  Array kept(const Layer& layer, Array x) const;
  Array turned(const Layer& layer, Array x, int64_t head_size);
  Array mlp(const Scope& scope, Array x, int64_t hidden) const;
  op::Route routing() const;

  DenseFamily family_;
  Config defaults_;
  Config config_;
  int64_t vocabulary_ = config_.size("vocab_size");
  int64_t layers_ = config_.size("num_hidden_layers");
  int64_t width_ = config_.size("hidden_size");
  int64_t heads_ = config_.size("num_attention_heads");
  float epsilon_ = static_cast<float>(config_.positive("rms_norm_eps", 1e-6));
  op::Activation activation_ = op::Activation::kSilu;
  std::optional<DecoderInputs> inputs_;

 private:
  void refuse_variants() const;
  Array add_layer(Layer& layer);
  Array qk_norm(const Scope& scope, Array x, int64_t head_size) const;
  bool turns(int64_t index) const;
  int64_t window_of(int64_t index) const;
  RopeTable rope_of(int64_t index) const;
  Array angles_of(int64_t index);
  Array query_gains();

  // Granite multiplies each branch by this. Dividing the stream instead changes only the norms' epsilon.
  double branch_factor_ = config_.positive("residual_multiplier", 1);
  std::map<std::string, Array> made_;  // what the layers share
};

std::unique_ptr<DenseDecoder> make_decoder(const Config& config, const DenseFamily& family);

inline Json build_dense_decoder(nn::Builder& builder, const Config& config, const DenseFamily& family) {
  return make_decoder(config, family)->build(builder);
}

}  // namespace ingot
