// Gives a GGUF model the settings that transformers uses.
#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "compiler/readers/gguf/gguf.h"
#include "compiler/readers/gguf/gguf_families.h"
#include "compiler/readers/tensor_names.h"

namespace ingot {
namespace {

bool is_deepseeks_own(const Config& settings) { return settings.integer("expert_count", 0) == 256; }

// V2 shares V3's architecture and gates by a softmax. The first files of both name no gating.
void require_deepseek_v3(const Config& settings, bool seems_v3) {
  constexpr int kSigmoid = 2;
  if (settings.integer("expert_gating_func", seems_v3 ? kSigmoid : 0) != kSigmoid)
    settings.reject("expert_gating_func", "2, the sigmoid of DeepSeek-V3");
}

// The settings of one file, as they are worked out.
class ConfigTranslator {
 public:
  explicit ConfigTranslator(const GgufFile& file)
      : tensors_(file.tensors),
        family_(gguf_family_of(file.metadata)),
        settings_(gguf_settings(file.metadata, std::string(family_.architecture))),
        config_(Json::Object{}, file.metadata.origin()) {}

  Config translate() {
    copy_keys();
    translate_heads();
    translate_windows();
    translate_rope();
    follow_tensors();
    if (is("deepseek2")) translate_deepseek();
    if (is("gemma4")) translate_gemma4();
    if (is("lfm2")) translate_lfm2();
    if (family_.architecture.starts_with("qwen35")) translate_qwen35();
    return config_;
  }

 private:
  bool is(std::string_view architecture) const { return family_.architecture == architecture; }
  bool has_tensor(std::string_view ending) const {
    return std::ranges::any_of(tensors_, [&](const auto& tensor) { return tensor.first.ends_with(ending); });
  }
  int64_t layers() const { return config_.size("num_hidden_layers"); }

  // Of a key with a number for each layer, or one for all.
  int64_t number_at(std::string_view key, int64_t layer) const {
    const Json::Array all = settings_.list(key);
    if (all.empty() || (all.size() > 1 && std::ssize(all) < layers()))
      settings_.reject(key, "a number for each layer");
    const Json& own = all[all.size() > 1 ? layer : 0];
    return own.is_bool() ? int{own.as_bool(key)} : own.as_int(settings_.name(key));
  }

  // `chosen` where a key's numbers for each layer are `if_zero`, and full attention elsewhere.
  void list_layers(std::string_view key, const char* chosen, bool if_zero) {
    if (!settings_[key].is_array()) return;
    Json::Array types;
    for (int64_t layer = 0; layer < std::min<int64_t>(layers(), std::ssize(settings_.list(key))); ++layer)
      types.emplace_back((number_at(key, layer) == 0) == if_zero ? chosen : "full_attention");
    config_.set("layer_types", std::move(types));
  }

  std::vector<double> vector_of(const std::string& name) const {
    if (tensors_.at(name)->shape().size() != 1)
      refuse("{}: {} is no vector. Download the model again", settings_.origin(), name);
    const std::vector<float> values = tensors_.at(name)->all_floats();
    return {values.begin(), values.end()};
  }

  void copy_keys() {
    for (const char* key : {"context_length", "embedding_length", "attention.head_count"})
      settings_.size(key);
    settings_.require("attention.causal", true);
    config_.set("model_type", family_.model_type);
    for (const auto& [key, value] : settings_.members()) {
      const std::string_view ours = family_.config_key(key);
      if (!ours.empty() && (settings_.is_set(key) || !key.starts_with("expert_"))) config_.set(ours, value);
    }
    if (!config_.has("rms_norm_eps"))
      config_.set("rms_norm_eps", settings_.positive(settings_.has("attention.layer_norm_epsilon")
                                                         ? "attention.layer_norm_epsilon"
                                                         : "attention.layer_norm_rms_epsilon"));
    config_.set("num_hidden_layers", settings_.size("block_count") -
                                         std::max<int64_t>(settings_.integer("nextn_predict_layers", 0), 0));
    if (!settings_.is_set("expert_count")) return;
    if (!has_tensor(".ffn_gate_inp.weight"))
      settings_.reject("expert_count", "0, since there are no experts");
    if (is("llama")) config_.set("model_type", "mixtral");
    if (is("qwen3moe")) config_.set("norm_topk_prob", true);
  }

  void translate_heads() {
    const int64_t heads = settings_.size("attention.head_count"), width = settings_.size("embedding_length");
    if (!config_.has("num_key_value_heads")) config_.set("num_key_value_heads", heads);
    if (is("deepseek2")) return;
    const int64_t size =
        settings_.size("attention.key_length", family_.turns_neighbours && !is("llama")
                                                   ? settings_.size("rope.dimension_count", width / heads)
                                                   : width / heads);
    if (size % 2 != 0) settings_.reject("attention.key_length", "an even size");
    settings_.require("attention.value_length", size);
    config_.set("head_dim", size);
    if (family_.turns_neighbours) settings_.require("rope.dimension_count", size);
    // The half keeps the product from falling short.
    const auto turned = static_cast<double>(settings_.size("rope.dimension_count", size));
    config_.set("partial_rotary_factor", std::min((turned + 0.5) / static_cast<double>(size), 1.0));
    // The files do not say that the largest of each generation scales its scores otherwise.
    if (is("gemma2") || is("gemma3"))
      config_.set("query_pre_attn_scalar", layers() == (is("gemma2") ? 46 : 62) ? width / heads : size);
  }

  void translate_windows() {
    const int64_t window = settings_.integer("attention.sliding_window", is("gemma2") ? 4096 : 0);
    config_.set("sliding_window", window > 0 ? Json(window) : Json());
    if (window <= 0) return;
    if (config_["model_type"] == Json("llama")) config_.set("model_type", "mistral");
    if (is("olmo2")) config_.set("model_type", "olmo3");
    constexpr std::string_view kPattern = "attention.sliding_window_pattern";
    list_layers(kPattern, "sliding_attention", false);
    if (settings_[kPattern].is_int()) config_.set("sliding_window_pattern", settings_[kPattern]);
  }

  void translate_rope() {
    Json rope = Json::Object{{"rope_theta", settings_.positive("rope.freq_base", is("gemma3") ? 1e6 : 1e4)}};
    const std::string type = settings_.text("rope.scaling.type", "linear");
    const auto copy = [&](const char* ours, std::string_view theirs) {
      rope.set(ours, settings_[str("rope.scaling.{}", theirs)]);
    };
    copy("original_max_position_embeddings", "original_context_length");
    if (tensors_.contains("rope_factors_long.weight") && tensors_.contains("rope_factors_short.weight")) {
      rope.set("rope_type", "longrope");
      rope.set("long_factor", Json::list(vector_of("rope_factors_long.weight")));
      rope.set("short_factor", Json::list(vector_of("rope_factors_short.weight")));
      copy("attention_factor", "attn_factor");
    } else if (type != "none" && settings_.number("rope.scaling.factor", 0) != 0) {
      rope.set("rope_type", type);
      rope.set("factor", settings_.positive("rope.scaling.factor"));
      copy("beta_fast", "yarn_beta_fast");
      copy("beta_slow", "yarn_beta_slow");
      if (look_up(family_.keys, "rope.scaling.yarn_attn_factor"))
        copy("attention_factor", "yarn_attn_factor");
      if (is("olmo2") && settings_.has("rope.scaling.attn_factor")) copy("attention_factor", "attn_factor");
      rope.set("truncate", settings_.flag("rope.scaling.yarn_truncate", !is("gpt-oss")));
      // DeepSeek's files hold a tenth of it.
      const double weight =
          settings_.number("rope.scaling.yarn_log_multiplier", 0) * (is("deepseek2") ? 10 : 1);
      rope.set("mscale_all_dim", weight);
      rope.set("mscale", is("deepseek2") ? weight : 1);
    }
    if (is("phi3")) config_.set("original_max_position_embeddings", rope["original_max_position_embeddings"]);
    if (is("mistral3")) rope.set("llama_4_scaling_beta", settings_["attention.temperature_scale"]);
    if (tensors_.contains("rope_freqs.weight"))
      rope.set("frequency_divisors", Json::list(vector_of("rope_freqs.weight")));
    if (is("gemma3") || is("gemma4") || config_["model_type"] == Json("olmo3")) {
      const double theta =
          settings_.positive("rope.freq_base_swa", is("olmo2") ? rope["rope_theta"].as_number("") : 1e4);
      rope =
          Json::Object{{"full_attention", rope}, {"sliding_attention", Json::Object{{"rope_theta", theta}}}};
    }
    config_.set("rope_parameters", rope);
  }

  // What only the tensors tell.
  void follow_tensors() {
    const auto embedding = tensors_.find("token_embd.weight");
    config_.set("vocab_size",
                embedding != tensors_.end() ? embedding->second->rows() : settings_.size("vocab_size"));
    config_.set("tie_word_embeddings", !tensors_.contains("output.weight"));
    for (const char* key : {"attention_bias", "qkv_bias", "use_qkv_bias", "use_bias"})
      config_.set(key, has_tensor(".attn_q.bias") || has_tensor(".attn_qkv.bias") ||
                           has_tensor(".attn_kv_a_mqa.bias"));
    config_.set("attention_out_bias", has_tensor(".attn_output.bias"));
    config_.set("mlp_bias", has_tensor(".ffn_down.bias"));
    if (is("phi2") || is("stablelm")) config_.set("qk_layernorm", has_tensor(".attn_q_norm.weight"));
    if (is("stablelm")) config_.set("use_parallel_residual", !has_tensor(".ffn_norm.weight"));
    if (is("phi2") && tensors_.contains("blk.0.ffn_up.weight"))
      config_.set("intermediate_size", tensors_.at("blk.0.ffn_up.weight")->rows());
  }

  void translate_deepseek() {
    require_deepseek_v3(settings_, has_tensor(".exp_probs_b.bias"));
    const auto size = [&](const std::string& key) {
      return settings_.size(settings_.has(key + "_mla") ? key + "_mla" : key);
    };
    config_.set("qk_rope_head_dim", settings_.size("rope.dimension_count"));
    config_.set("qk_nope_head_dim", size("attention.key_length") - settings_.size("rope.dimension_count"));
    config_.set("v_head_dim", size("attention.value_length"));
    config_.set("q_lora_rank",
                settings_.is_set("attention.q_lora_rank") ? settings_["attention.q_lora_rank"] : Json());
    config_.set("norm_topk_prob", settings_.flag("expert_weights_norm"));
    const bool has_groups = is_deepseeks_own(settings_);  // which older files do not name
    config_ = config_.with_defaults({{"n_group", has_groups ? 8 : 1},
                                     {"topk_group", has_groups ? 4 : 1},
                                     {"n_shared_experts", 0},
                                     {"routed_scaling_factor", 1},
                                     {"first_k_dense_replace", 0}});
  }

  void translate_gemma4() {
    const int64_t last = layers() - 1, hidden = number_at("feed_forward_length", 0);
    config_.set("global_head_dim", config_["head_dim"]);
    config_.set("head_dim", settings_.size("attention.key_length_swa"));
    settings_.require("rope.dimension_count_swa", config_["head_dim"]);
    config_.set("intermediate_size", hidden);
    config_.set("use_double_wide_mlp", number_at("feed_forward_length", last) != hidden);
    config_.set("num_key_value_heads", number_at("attention.head_count_kv", 0));
    config_.set("num_global_key_value_heads", number_at("attention.head_count_kv", last));
    config_.set("attention_k_eq_v", std::ranges::any_of(tensors_, [&](const auto& tensor) {
                  const std::string& name = tensor.first;
                  return name.ends_with(".attn_k.weight") &&
                         !tensors_.contains(name.substr(0, name.rfind("k.")) + "v.weight");
                }));
    config_.set("enable_moe_block", settings_.is_set("expert_count"));
    const auto own = tensors_.find("per_layer_token_embd.weight");
    own != tensors_.end() ? config_.set("vocab_size_per_layer_input", own->second->rows())
                          : config_.set("hidden_size_per_layer_input", 0);
  }

  void translate_lfm2() {
    constexpr std::string_view kHeads = "attention.head_count_kv";
    list_layers(kHeads, "conv", true);
    for (const Json& heads : settings_.list(kHeads)) {
      if (heads != Json(0)) config_.set("num_key_value_heads", heads);
    }
    config_.set("block_auto_adjust_ff_dim", false);
    config_.set("conv_bias", has_tensor(".shortconv.conv.bias"));
  }

  void translate_qwen35() {
    config_.set("linear_value_head_dim",
                settings_.size("ssm.inner_size") / settings_.size("ssm.time_step_rank"));
    list_layers("attention.recurrent_layers", "linear_attention", false);
  }

  const Tensors& tensors_;
  const GgufFamily& family_;
  Config settings_;
  Config config_;
};

}  // namespace

Config translate_gguf_config(const GgufFile& file) { return ConfigTranslator(file).translate(); }

void check_gguf_start(const Path& path) {
  const Config metadata = read_gguf_start(path);
  if (!metadata.has("general.architecture") || gguf_family_of(metadata).architecture != "deepseek2") return;
  const Config settings = gguf_settings(metadata, "deepseek2");
  // The tokenizer follows the settings, which may not all have come.
  require_deepseek_v3(settings, !metadata.has("tokenizer.ggml.model") || is_deepseeks_own(settings));
}

Config translate_gguf_sampling(const Config& metadata) {
  const Config sampling = gguf_settings(metadata, "general.sampling");
  constexpr int64_t kUsualWindow = 64;
  for (const char* key : {"mirostat", "xtc_probability", "sequence"}) {
    if (sampling.is_set(key)) refuse_gguf_setting(sampling, key);
  }
  Json generation = Json::Object{{"top_k", 0}};
  for (const auto& [theirs, ours] :
       {std::pair{"temp", "temperature"}, {"top_k", "top_k"}, {"top_p", "top_p"}, {"min_p", "min_p"}}) {
    if (!sampling.has(theirs)) continue;
    generation.set("do_sample", true);
    generation.set(ours, sampling[theirs]);
  }
  if (const int64_t window = sampling.integer("penalty_last_n", kUsualWindow);
      window != 0 && sampling.has("penalty_repeat")) {
    generation.set("repetition_penalty", sampling["penalty_repeat"]);
    if (window > 0) generation.set("repetition_window", window);
  }
  return {generation, sampling.origin()};
}

}  // namespace ingot
