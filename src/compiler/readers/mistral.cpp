#include "compiler/readers/mistral.h"

#include "compiler/readers/renamed.h"

namespace ingot {
namespace {

std::string decoder_name(const std::string& name) {
  if (name == "output.weight") return "lm_head.weight";
  return "model." + renamed(name, {{"tok_embeddings", "embed_tokens"},
                                   {"attention_norm", "input_layernorm"},
                                   {"ffn_norm", "post_attention_layernorm"},
                                   {"attention.wq", "self_attn.q_proj"},
                                   {"attention.wk", "self_attn.k_proj"},
                                   {"attention.wv", "self_attn.v_proj"},
                                   {"attention.wo", "self_attn.o_proj"},
                                   {"feed_forward.w1", "mlp.gate_proj"},
                                   {"feed_forward.w2", "mlp.down_proj"},
                                   {"feed_forward.w3", "mlp.up_proj"},
                                   {"ada_rms_norm_t_cond.0", "ada_rms_norm.linear1"},
                                   {"ada_rms_norm_t_cond.2", "ada_rms_norm.linear2"}});
}

std::string encoder_name(std::string name, bool realtime) {
  name = renamed(name, {{"whisper_encoder.", "audio_tower."},
                        {"transformer.layers", "layers"},
                        {"attention_norm", "self_attn_layer_norm"},
                        {"ffn_norm", "final_layer_norm"},
                        {"attention.wq", "self_attn.q_proj"},
                        {"attention.wk", "self_attn.k_proj"},
                        {"attention.wv", "self_attn.v_proj"}});
  if (realtime) {
    return renamed(name, {{"conv_layers.0.conv", "embedder.conv1"},
                          {"conv_layers.1.conv", "embedder.conv2"},
                          {"transformer.norm", "norm"},
                          {"attention.wo", "self_attn.o_proj"},
                          {"feed_forward.w1", "mlp.gate_proj"},
                          {"feed_forward.w2", "mlp.down_proj"},
                          {"feed_forward.w3", "mlp.up_proj"}});
  }
  return renamed(name, {{"conv_layers.0", "conv1"},
                        {"conv_layers.1", "conv2"},
                        {"transformer.norm", "layer_norm"},
                        {"attention.wo", "self_attn.out_proj"},
                        {"feed_forward.w1", "fc1"},
                        {"feed_forward.w2", "fc2"}});
}

// Mistral turns the pairs (2i, 2i + 1) of a head, and transformers (i, i + size / 2).
Source with_halves_apart(Source source, int64_t head_size) {
  if (head_size % 2 != 0 || source->rows() % head_size != 0) return source;  // the model refuses its shape
  return permuted(std::move(source), [=](int64_t row) {
    const int64_t i = row % head_size;
    return row - i + i % (head_size / 2) * 2 + i / (head_size / 2);
  });
}

Json stack_settings(const Config& params) {
  Json settings =
      Json::Object{{"hidden_size", params.size("dim")},
                   {"num_hidden_layers", params.size("n_layers")},
                   {"intermediate_size", params.size("hidden_dim")},
                   {"num_attention_heads", params.size("n_heads")},
                   {"num_key_value_heads", params.size("n_kv_heads", params.size("n_heads"))},
                   {"head_dim", params.size("head_dim", params.size("dim") / params.size("n_heads"))},
                   {"rms_norm_eps", params.positive("norm_eps", 1e-5)},
                   {"rope_theta", params.positive("rope_theta", 1e4)},
                   {"sliding_window", params["sliding_window"]}};
  settings.set("max_position_embeddings",
               params.size("max_position_embeddings", params.size("max_seq_len", 32768)));
  return settings;
}

}  // namespace

Config read_mistral_config(const Path& params_file) {
  const Config params = Config::read(params_file);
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
  if (!params.has("multimodal")) return {text, params.origin()};

  const Config encoder = params.section("multimodal").section("whisper_model_args").section("encoder_args");
  Json audio = stack_settings(encoder);
  audio.set("num_mel_bins", encoder.section("audio_encoding_args").size("num_mel_bins", 128));
  return {Json::Object{{"model_type", encoder.flag("causal") ? "voxtral_realtime" : "voxtral"},
                       {"text_config", text},
                       {"audio_config", audio}},
          params.origin()};
}

Tensors from_mistral_layout(const Tensors& native, const Config& config) {
  const bool hears = config.has("audio_config");
  const bool realtime = config.text("model_type") == "voxtral_realtime";
  Tensors tensors;
  for (const auto& [key, stored] : native) {
    Source source = stored;
    std::string name =
        renamed(key, {{"mm_whisper_embeddings.", ""}, {"mm_streams_embeddings.embedding_module.", ""}});
    const bool in_encoder = name.starts_with("whisper_encoder.");
    const bool is_turned =
        name.find("attention.wq") != std::string::npos || name.find("attention.wk") != std::string::npos;
    if (is_turned && (realtime || !in_encoder)) {
      const Config stack = hears ? config.section(in_encoder ? "audio_config" : "text_config") : config;
      source = with_halves_apart(source, stack.size("head_dim"));
    }
    if (in_encoder) {
      name = encoder_name(name, realtime);
    } else if (name.starts_with("audio_language_projection.")) {
      name = renamed(name, {{"audio_language_projection.0", "multi_modal_projector.linear_1"},
                            {"audio_language_projection.2", "multi_modal_projector.linear_2"}});
    } else {
      name = (hears ? "language_model." : "") + decoder_name(name);
    }
    tensors[name] = source;
  }
  return tensors;
}

}  // namespace ingot
