#include <algorithm>

#include "base/notice.h"
#include "compiler/readers/native/native.h"

namespace ingot {
namespace {

// Those that we follow, then those that change nothing in a text model's results.
constexpr std::string_view kKnownKeys[] = {"dim",
                                           "n_layers",
                                           "n_heads",
                                           "n_kv_heads",
                                           "head_dim",
                                           "hidden_dim",
                                           "vocab_size",
                                           "norm_eps",
                                           "rope_theta",
                                           "rope_freq_base",
                                           "sliding_window",
                                           "tied_embeddings",
                                           "max_position_embeddings",
                                           "max_seq_len",
                                           "use_scaled_rope",
                                           "rope_scale_factor",
                                           "high_freq_factor",
                                           "use_hf_rope",
                                           "attention_qkv_bias",
                                           "use_qk_norm",
                                           "qk_norm_before_rope",
                                           "partial_rotary_factor",
                                           "act_fn",
                                           "norm_type",
                                           "causal",
                                           "multiple_of",
                                           "ffn_dim_multiplier",
                                           "max_batch_size",
                                           "max_context_len",
                                           "model_max_length",
                                           "model_parallel",
                                           "dropout",
                                           "use_kv_cache",
                                           "use_sdpa_with_kv_cache_op",
                                           "enable_dynamic_shape",
                                           "generate_full_logits",
                                           "bos_idx",
                                           "eos_idx",
                                           "vision_encoder"};

void refuse_unknown_keys(const Config& params) {
  for (const auto& [key, value] : params.members()) {
    const bool is_off = value.is_null() || value == Json(false) || key.starts_with('_');
    if (is_off || std::ranges::find(kKnownKeys, key) != std::end(kKnownKeys)) continue;
    refuse(
        "{} is set, and Ingot would compute another model by ignoring it. Export the model's config.json and "
        "safetensors weights instead",
        params.name(key));
  }
  params.require("partial_rotary_factor", 1);
  params.require("act_fn", "silu");
  params.require("causal", true);
  if (params["norm_type"] != Json("rmsnorm")) params.require("norm_type", "rms_norm");
}

double rope_theta(const Config& params) {
  return params.positive("rope_theta", params.positive("rope_freq_base", 1e4));
}

// The file seldom says what the model was trained for, but its kind of RoPE tells the generation.
int64_t trained_context(const Config& params) {
  if (params.flag("use_scaled_rope")) return 131072;
  if (params.has("hidden_dim")) return 32768;
  return rope_theta(params) > 1e4 ? 8192 : 4096;
}

Json stack_settings(const Config& params, std::optional<int64_t> hidden = {}) {
  const int64_t width = params.size("dim"), heads = params.size("n_heads");
  const int64_t context = params.size("max_seq_len", trained_context(params));
  return Json::Object{{"hidden_size", width},
                      {"num_hidden_layers", params.size("n_layers")},
                      {"intermediate_size", params.size("hidden_dim", hidden)},
                      {"num_attention_heads", heads},
                      {"num_key_value_heads", params.size("n_kv_heads", heads)},
                      {"head_dim", params.size("head_dim", width / heads)},
                      {"rms_norm_eps", params.positive("norm_eps", 1e-5)},
                      {"rope_theta", rope_theta(params)},
                      {"sliding_window", params["sliding_window"]},
                      {"max_position_embeddings", params.size("max_position_embeddings", context)}};
}

// Llama 3.2 1B and 3B were trained with the factor 32, and the others with 8. Only those two tie their head.
Json scaled_rope(const Config& params, bool tied) {
  params.require("use_hf_rope", false);
  const int64_t width = params.size("dim"), layers = params.size("n_layers");
  const bool is_llama32 = tied || (width == 2048 && layers == 16) || (width == 3072 && layers == 28);
  const double factor = params.positive("rope_scale_factor", is_llama32 ? 32 : 8);
  if (!params.has("rope_scale_factor")) {
    notice("Scaling RoPE by {}, as Llama {} does. For another factor, set rope_scale_factor in {}", factor,
           is_llama32 ? "3.2" : "3.1", params.origin());
  }
  return Json::Object{{"rope_type", "llama3"},
                      {"factor", factor},
                      {"low_freq_factor", 1},
                      {"high_freq_factor", params.positive("high_freq_factor", 4)},
                      {"original_max_position_embeddings", 8192}};
}

std::string_view native_model_type(const Config& params) {
  if (params.flag("use_qk_norm")) {
    if (!params.flag("qk_norm_before_rope")) params.reject("qk_norm_before_rope", "true");
    params.require("attention_qkv_bias", false);
  }
  if (!params.flag("use_qk_norm") && !params.flag("attention_qkv_bias"))
    return params.has("sliding_window") ? "mistral" : "llama";
  params.require("sliding_window", Json());
  return params.flag("use_qk_norm") ? "qwen3" : "qwen2";
}

Config text_config(const Config& params, const Tensors& native) {
  refuse_unknown_keys(params);
  const auto find = [&](const std::string& name) {
    if (native.contains(name)) return native.at(name);
    refuse("{}: the weights have no {}. Check that they are complete and belong to it", params.origin(),
           name);
  };
  const Source embedding = find("tok_embeddings.weight");
  const bool tied = params.flag("tied_embeddings") || have_equal_values(*find("output.weight"), *embedding);
  Json config = stack_settings(params, find("layers.0.feed_forward.w1.weight")->rows());
  config.set("model_type", native_model_type(params));
  config.set("tie_word_embeddings", tied);
  // Llama 2 leaves the size to its tokenizer.
  config.set("vocab_size",
             params.integer("vocab_size", -1) == -1 ? embedding->rows() : params.size("vocab_size"));
  if (params.flag("use_scaled_rope")) config.set("rope_scaling", scaled_rope(params, tied));
  if (chat_format_of(params) == ChatFormat::kMistral) config.set("eos_token_id", 2);
  return {config, params.origin()};
}

Config voxtral_config(const Config& params) {
  for (const char* key : {"moe", "yarn", "llama_4_scaling", "quantization", "use_scaled_rope"}) {
    if (params.has(key) && params[key] != Json(false))
      params.reject(key, "none; try the model's config.json layout");
  }
  Json text = stack_settings(params);
  text.set("model_type", "mistral");
  text.set("vocab_size", params.size("vocab_size"));
  text.set("tie_word_embeddings", params.flag("tied_embeddings"));
  text.set("bos_token_id", 1);
  text.set("eos_token_id", 2);
  const Config encoder = params.section("multimodal").section("whisper_model_args").section("encoder_args");
  Json audio = stack_settings(encoder);
  audio.set("num_mel_bins", encoder.section("audio_encoding_args").size("num_mel_bins", 128));
  return {Json::Object{{"model_type", encoder.flag("causal") ? "voxtral_realtime" : "voxtral"},
                       {"text_config", text},
                       {"audio_config", audio}},
          params.origin()};
}

}  // namespace

Config translate_params(const Config& params, const Tensors& native) {
  return params.has("multimodal") ? voxtral_config(params) : text_config(params, native);
}

// Mistral gives the width of the feed-forward layers, where Meta gives a rule for it.
ChatFormat chat_format_of(const Config& params) {
  if (params.has("multimodal")) return ChatFormat::kNone;
  const bool has_rule =
      params.has("multiple_of") || params.has("ffn_dim_multiplier") || params.has("use_hf_rope");
  return params.has("hidden_dim") && !has_rule ? ChatFormat::kMistral : ChatFormat::kMeta;
}

}  // namespace ingot
