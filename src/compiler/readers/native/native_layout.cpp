#include <algorithm>

#include "base/error.h"
#include "compiler/readers/native/native.h"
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
                                   {"attention.q_norm_fn", "self_attn.q_norm"},
                                   {"attention.k_norm_fn", "self_attn.k_norm"},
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

bool mentions(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != name.npos; });
}

// A layer's first products are split by their outputs and its last by their inputs. Llama 2 splits the
// embedding by its columns, and Llama 3 by its rows. Every shard has all the vectors.
Source joined(std::string_view name, std::vector<Source> parts, int64_t width) {
  if (parts[0]->shape().size() != 2) return parts[0];
  const bool by_columns = mentions(name, {"attention.wo", "feed_forward.w2"}) ||
                          (mentions(name, {"tok_embeddings"}) && parts[0]->columns() != width);
  return by_columns ? side_by_side(std::move(parts)) : concatenated(std::move(parts));
}

void check_no_shard_is_missing(const std::vector<Tensors>& shards, const Config& params, const Path& first) {
  const auto queries = shards[0].find("layers.0.attention.wq.weight");
  if (queries == shards[0].end() || queries->second->columns() != params.size("dim")) return;
  const int64_t heads = params.size("n_heads"), rows = queries->second->rows();
  const int64_t whole = heads * params.size("head_dim", params.size("dim") / heads);
  if (rows == 0 || whole % rows != 0 || whole / rows == std::ssize(shards)) return;
  refuse(
      "{}: by {} it is one of {} shards, and the folder has {}. Put the model's own consolidated.NN.pth "
      "files there, and no others",
      first.string(), params.origin(), whole / rows, shards.size());
}

}  // namespace

bool has_native_names(const Tensors& tensors) {
  return std::ranges::any_of(
      tensors, [](const auto& tensor) { return tensor.first.ends_with("tok_embeddings.weight"); });
}

Tensors join_native_shards(const std::vector<Tensors>& shards, const Config& params, const Path& first) {
  check_no_shard_is_missing(shards, params, first);
  if (shards.size() == 1) return shards[0];
  Tensors tensors;
  for (const auto& [name, source] : shards[0]) {
    std::vector<Source> parts;
    for (const Tensors& shard : shards) {
      const auto part = shard.find(name);
      if (part == shard.end() || part->second->shape() != source->shape() ||
          part->second->format() != source->format()) {
        refuse("{}: shards 0 and {} disagree on {}. Download the shards of one model", first.string(),
               parts.size(), name);
      }
      parts.push_back(part->second);
    }
    tensors[name] = joined(name, std::move(parts), params.size("dim"));
  }
  return tensors;
}

Tensors from_native_layout(const Tensors& native, const Config& params, const Config& config) {
  const bool takes_audio = config.has("audio_config");
  const bool realtime = config.text("model_type") == "voxtral_realtime";
  Tensors tensors;
  for (const auto& [key, stored] : native) {
    if (key == "rope.freqs") continue;  // Llama 2 stores them, and they follow from rope_theta
    Source source = stored;
    std::string name =
        renamed(key, {{"mm_whisper_embeddings.", ""}, {"mm_streams_embeddings.embedding_module.", ""}});
    const bool in_encoder = name.starts_with("whisper_encoder.");
    const bool is_turned =
        !params.flag("use_hf_rope") && mentions(name, {"attention.wq", "attention.wk", "_norm_fn"});
    if (is_turned && (realtime || !in_encoder)) {
      const Config stack = takes_audio ? config.section(in_encoder ? "audio_config" : "text_config") : config;
      source = with_halves_apart(source, stack.size("head_dim"));
    }
    if (in_encoder) {
      name = encoder_name(name, realtime);
    } else if (name.starts_with("audio_language_projection.")) {
      name = renamed(name, {{"audio_language_projection.0", "multi_modal_projector.linear_1"},
                            {"audio_language_projection.2", "multi_modal_projector.linear_2"}});
    } else {
      name = (takes_audio ? "language_model." : "") + decoder_name(name);
    }
    tensors[name] = source;
  }
  return tensors;
}

}  // namespace ingot
