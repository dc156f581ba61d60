// Gives a GGUF model the names, the row order and the settings that transformers uses.
#include <algorithm>

#include "base/error.h"
#include "compiler/readers/gguf/gguf.h"

namespace ingot {
namespace {

constexpr std::pair<std::string_view, std::string_view> kNames[] = {
    {"token_embd.", "model.embed_tokens."},
    {"output_norm.", "model.norm."},
    {"output.", "lm_head."},
    {"attn_norm.", "input_layernorm."},
    {"attn_q.", "self_attn.q_proj."},
    {"attn_k.", "self_attn.k_proj."},
    {"attn_v.", "self_attn.v_proj."},
    {"attn_output.", "self_attn.o_proj."},
    {"attn_q_norm.", "self_attn.q_norm."},
    {"attn_k_norm.", "self_attn.k_norm."},
    {"ffn_norm.", "post_attention_layernorm."},
    {"ffn_gate.", "mlp.gate_proj."},
    {"ffn_up.", "mlp.up_proj."},
    {"ffn_down.", "mlp.down_proj."},
};

std::string translate_name(std::string_view name) {
  std::string layer;
  if (constexpr std::string_view kBlockPrefix = "blk."; name.starts_with(kBlockPrefix)) {
    name.remove_prefix(kBlockPrefix.size());
    const size_t number_end = name.find('.') + 1;
    layer = str("model.layers.{}", name.substr(0, number_end));
    name.remove_prefix(number_end);
  }
  for (const auto& [theirs, ours] : kNames) {
    if (name.starts_with(theirs)) return str("{}{}{}", layer, ours, name.substr(theirs.size()));
  }
  return layer + std::string(name);
}

// The entries of one group, such as an architecture, without its prefix.
Config settings_of(const Config& metadata, const std::string& group) {
  Json::Object settings;
  for (const auto& [key, value] : metadata.members()) {
    if (key.starts_with(group + ".")) settings.emplace_back(key.substr(group.size() + 1), value);
  }
  return {std::move(settings), metadata.origin(), group + "."};
}

// Those that are followed or checked below, then those that only describe.
constexpr std::string_view kKnownMetadata[] = {"vocab_size",
                                               "context_length",
                                               "embedding_length",
                                               "feed_forward_length",
                                               "block_count",
                                               "expert_count",
                                               "attention.head_count",
                                               "attention.head_count_kv",
                                               "attention.key_length",
                                               "attention.value_length",
                                               "attention.layer_norm_rms_epsilon",
                                               "attention.causal",
                                               "attention.sliding_window",
                                               "rope.dimension_count",
                                               "rope.freq_base",
                                               "rope.scaling.type",
                                               "rope.scaling.factor",
                                               "rope.scaling.original_context_length",
                                               "rope.scaling.yarn_beta_fast",
                                               "rope.scaling.yarn_beta_slow",
                                               "rope.scaling.finetuned",
                                               "tensor_data_layout",
                                               "attention.layer_norm_epsilon"};
// A factor of 1 changes nothing.
constexpr std::string_view kFactors[] = {"rope.scale_linear",
                                         "rope.scaling.attn_factor",
                                         "rope.scaling.yarn_attn_factor",
                                         "rope.scaling.yarn_ext_factor",
                                         "logit_scale",
                                         "embedding_scale",
                                         "residual_scale"};

[[noreturn]] void refuse_key(const Config& settings, std::string_view key) {
  refuse(
      "{} is {:.60}, and Ingot would give other results by ignoring it. Export the original checkpoint with "
      "--quant instead",
      settings.name(key), settings[key].dump());
}

void refuse_unknown_metadata(const Config& settings) {
  for (const auto& [key, value] : settings.members()) {
    if (std::ranges::count(kKnownMetadata, key) > 0) continue;
    if (std::ranges::count(kFactors, key) > 0 ? settings.number(key) != 1 : settings.is_set(key))
      refuse_key(settings, key);
  }
}

// The generation_config.json that general.sampling amounts to.
Config translate_sampling(const Config& sampling) {
  constexpr int64_t kUsualWindow = 64;
  for (const char* key : {"mirostat", "xtc_probability", "sequence"}) {
    if (sampling.is_set(key)) refuse_key(sampling, key);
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

Json translate_rope(const Config& settings, const Tensors& tensors) {
  Json rope = Json::Object{{"rope_theta", settings.positive("rope.freq_base", 10000)}};
  const std::string type = settings.text("rope.scaling.type", "linear");
  if (type != "none" && settings.number("rope.scaling.factor", 0) != 0) {
    rope.set("rope_type", type);
    rope.set("factor", settings.positive("rope.scaling.factor"));
    rope.set("original_max_position_embeddings", settings["rope.scaling.original_context_length"]);
    rope.set("beta_fast", settings["rope.scaling.yarn_beta_fast"]);
    rope.set("beta_slow", settings["rope.scaling.yarn_beta_slow"]);
  }
  if (const auto found = tensors.find("rope_freqs.weight"); found != tensors.end()) {
    if (found->second->shape().size() != 1)
      refuse("{}: rope_freqs.weight is no vector. Download the model again", settings.origin());
    const std::vector<float> divisors = found->second->all_floats();
    rope.set("frequency_divisors", Json::list(std::vector<double>(divisors.begin(), divisors.end())));
  }
  return rope;
}

Json translate_config(const std::string& architecture, const Config& settings, const Tensors& tensors) {
  refuse_unknown_metadata(settings);
  const int64_t width = settings.size("embedding_length");
  const int64_t heads = settings.size("attention.head_count");
  const int64_t head_size = settings.size("attention.key_length", width / heads);
  if (head_size % 2 != 0) settings.reject("attention.key_length", "an even size");
  settings.require("attention.value_length", head_size);
  settings.require("rope.dimension_count", head_size);
  settings.require("expert_count", 0);
  settings.require("attention.causal", true);
  const auto embedding = tensors.find("token_embd.weight");
  const int64_t window = settings.integer("attention.sliding_window", 0);
  if (architecture != "llama") settings.require("attention.sliding_window", 0);
  return Json::Object{
      {"model_type", window > 0 ? "mistral" : architecture},
      {"sliding_window", window > 0 ? Json(window) : Json()},
      {"vocab_size", embedding != tensors.end() ? embedding->second->rows() : settings.size("vocab_size")},
      {"hidden_size", width},
      {"intermediate_size", settings.size("feed_forward_length")},
      {"num_hidden_layers", settings.size("block_count")},
      {"num_attention_heads", heads},
      {"num_key_value_heads", settings.size("attention.head_count_kv", heads)},
      {"head_dim", head_size},
      {"rms_norm_eps", settings.positive("attention.layer_norm_rms_epsilon")},
      {"max_position_embeddings", settings.size("context_length")},
      {"rope_parameters", translate_rope(settings, tensors)},
      {"tie_word_embeddings", !tensors.contains("output.weight")},
      {"attention_bias", tensors.contains("blk.0.attn_output.bias")},
      {"mlp_bias", tensors.contains("blk.0.ffn_down.bias")},
  };
}

}  // namespace

Checkpoint open_gguf(const Path& path) {
  GgufFile file = read_gguf_file(path);
  if (file.metadata.integer("split.count", 1) > 1) {
    refuse("{}: is one part of a split GGUF file. Join the parts with `llama-gguf-split --merge`",
           path.string());
  }
  file.metadata.require("general.type", "model");
  const std::string architecture = file.metadata.text("general.architecture");
  if (architecture != "llama" && architecture != "qwen2" && architecture != "qwen3") {
    file.metadata.reject("general.architecture", "llama, qwen2 or qwen3");
  }
  const Json config = translate_config(architecture, settings_of(file.metadata, architecture), file.tensors);
  Checkpoint checkpoint{
      .path = path, .config = Config(config, path.string()), .text = read_gguf_text(file.metadata)};
  checkpoint.text.generation = translate_sampling(settings_of(file.metadata, "general.sampling"));

  file.tensors.erase("rope_freqs.weight");
  const int64_t head_size = checkpoint.config.size("head_dim");
  for (const auto& [name, source] : file.tensors) {
    const bool is_rotated =
        name.find(".attn_q.") != std::string::npos || name.find(".attn_k.") != std::string::npos;
    const bool has_adjacent_pairs = architecture == "llama" && is_rotated;
    checkpoint.tensors[translate_name(name)] =
        has_adjacent_pairs ? with_halves_apart(source, head_size) : source;
  }
  return checkpoint;
}

}  // namespace ingot
