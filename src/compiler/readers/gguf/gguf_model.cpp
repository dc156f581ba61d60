// Gives a GGUF model's tensors the names and the order that transformers uses.
#include <cmath>

#include "base/error.h"
#include "base/strings.h"
#include "compiler/readers/gguf/gguf.h"
#include "compiler/readers/gguf/gguf_families.h"
#include "compiler/readers/tensor_names.h"

namespace ingot {
namespace {

constexpr std::string_view kUsualNames =
    "token_embd=model.embed_tokens output_norm=model.norm output=lm_head attn_norm=input_layernorm "
    "attn_q=self_attn.q_proj attn_k=self_attn.k_proj attn_v=self_attn.v_proj attn_qkv=self_attn.qkv_proj "
    "attn_output=self_attn.o_proj attn_q_norm=self_attn.q_norm attn_k_norm=self_attn.k_norm "
    "post_attention_norm=post_attention_layernorm ffn_norm=post_attention_layernorm "
    "post_ffw_norm=post_feedforward_layernorm ffn_gate=mlp.gate_proj ffn_up=mlp.up_proj "
    "ffn_down=mlp.down_proj "
    "ffn_gate_inp=mlp.gate ffn_gate_exps=mlp.experts.gate_proj ffn_up_exps=mlp.experts.up_proj "
    "ffn_gate_up_exps=mlp.experts.gate_up_proj ffn_down_exps=mlp.experts.down_proj "
    "ffn_gate_inp_shexp=mlp.shared_expert_gate ffn_gate_shexp=mlp.shared_expert.gate_proj "
    "ffn_up_shexp=mlp.shared_expert.up_proj ffn_down_shexp=mlp.shared_expert.down_proj";

// `name` is without its layer.
std::string translate_name(std::string_view name, const GgufFamily& family, bool is_sandwich) {
  if (const auto whole = look_up(family.names, name)) return std::string(*whole);
  const size_t dot = std::min(name.rfind('.'), name.size());
  const std::string_view stem = name.substr(0, dot), ending = name.substr(dot);
  if (stem == "ffn_norm" && is_sandwich) return str("pre_feedforward_layernorm{}", ending);
  // Mixtral's first files have a tensor for each expert, such as ffn_up.3.weight.
  if (const std::vector<std::string_view> parts = split(stem, '.');
      parts.size() == 2 && stem.starts_with("ffn_"))
    return str("mlp.experts.{}.{}_proj{}", parts[1], parts[0].substr(4), ending);
  return str("{}{}", look_up(family.names, stem).value_or(look_up(kUsualNames, stem).value_or(stem)), ending);
}

Tensors with_translated_names(const Tensors& tensors, const GgufFamily& family, const Config& config) {
  const bool is_sandwich = tensors.contains("blk.0.post_ffw_norm.weight");
  const auto predicts_more = [&](int64_t layer) {
    return layer >= config.size("num_hidden_layers") && look_up(family.keys, "nextn_predict_layers");
  };
  Tensors result;
  for (auto [name, source] : tensors) {
    const std::vector<std::string_view> parts = split(name, '.');
    const std::optional<int64_t> layer =
        parts.size() > 2 && parts[0] == "blk" ? parse_integer(parts[1]) : std::nullopt;
    if (name.starts_with("rope_") || (layer && predicts_more(*layer))) continue;
    const std::string ours =
        translate_name(layer ? name.substr(5 + parts[1].size()) : name, family, is_sandwich);
    const Shape shape = source->shape();
    if (family.turns_neighbours &&
        (ours.starts_with("self_attn.q_proj.") || ours.starts_with("self_attn.k_proj.")))
      source = with_halves_apart(source, config.size("head_dim"));
    if ((ours.ends_with("conv1d.weight") || ours.ends_with("conv.weight")) && shape.size() == 2)
      source = reshaped(source, {shape[0], 1, shape[1]});
    if (ours.ends_with("shared_expert_gate.weight") && shape.size() == 1)
      source = reshaped(source, {1, shape[0]});
    result[layer ? str("model.layers.{}.{}", *layer, ours) : ours] = source;
  }
  return result;
}

// Qwen3.5's recurrent layers. llama.cpp lists the first value head of every key head, then the second of
// each.
void restore_delta_net(const std::string& scope, const Config& config, Tensors& tensors) {
  const int64_t key_heads = config.size("linear_num_key_heads"),
                heads = config.size("linear_num_value_heads");
  const int64_t size = config.size("linear_value_head_dim"),
                keys = 2 * key_heads * config.size("linear_key_head_dim");
  if (heads % key_heads != 0 || heads > 4096) return;  // the model refuses that
  const auto find = [&](const char* name) {
    return tensors.contains(scope + name) ? tensors.at(scope + name) : nullptr;
  };
  const auto split_up = [&](const char* both, const char* first, const char* second, int64_t last_rows) {
    const Source source = find(both);
    if (!source || source->shape().size() != 2 || source->rows() <= last_rows) return;
    tensors.erase(scope + both);
    tensors[scope + first] = rows_of(source, 0, source->rows() - last_rows);
    tensors[scope + second] = rows_of(source, source->rows() - last_rows, last_rows);
  };
  split_up("both_qkv_z.weight", "in_proj_qkv.weight", "in_proj_z.weight", heads * size);
  split_up("both_b_a.weight", "in_proj_b.weight", "in_proj_a.weight", heads);
  tensors[scope + "A_log"] = mapped(find("A_log"), [](float rate) { return std::log(-rate); });

  // Where the file has each of our features, with `each` to a head.
  const auto stored_at = [=, ratio = heads / key_heads](int64_t feature, int64_t each) {
    const int64_t head = feature / each;
    return (head % ratio * key_heads + head / ratio) * each + feature % each;
  };
  const auto reorder = [&](const char* name, int64_t skipped, int64_t each) {
    const Source source = find(name);
    if (!source || source->shape().empty() || source->rows() != skipped + heads * each) return;
    tensors[scope + name] = permuted(
        source, [=](int64_t row) { return row < skipped ? row : skipped + stored_at(row - skipped, each); });
  };
  for (const char* name : {"in_proj_qkv.weight", "conv1d.weight"}) reorder(name, keys, size);
  reorder("in_proj_z.weight", 0, size);
  for (const char* name : {"in_proj_a.weight", "in_proj_b.weight", "A_log", "dt_bias"}) reorder(name, 0, 1);
  const Source out = find("out_proj.weight");
  if (!out || out->shape().size() != 2 || out->columns() != heads * size || out->rows() == 0) return;
  auto order = std::make_shared<std::vector<int32_t>>(heads * size);
  for (int32_t column = 0; column < heads * size; ++column) (*order)[stored_at(column, size)] = column;
  tensors[scope + "out_proj.weight"] = with_columns_restored({out, order});
}

GgufFile read_all_parts(const Path& path) {
  const std::vector<Path> parts = shards_in(path);
  GgufFile whole = read_gguf_file(parts[0]);
  if (const int64_t count = whole.metadata.integer("split.count", 1);
      std::max<int64_t>(count, 1) != std::ssize(parts)) {
    refuse(
        "{}: is one of the {} parts of a split GGUF file. Give them their names again, such as "
        "NAME-00001-of-{:05}.gguf",
        path.string(), count, count);
  }
  for (const Path& part : std::span(parts).subspan(1)) {
    Tensors more = read_gguf_file(part).tensors;
    whole.tensors.merge(more);
    if (!more.empty())
      refuse("{}: {:.200} is in another part too. Download it again", part.string(), more.begin()->first);
  }
  return whole;
}

}  // namespace

Checkpoint open_gguf(const Path& path) {
  const GgufFile file = read_all_parts(path);
  const GgufFamily& family = gguf_family_of(file.metadata);
  Checkpoint checkpoint{
      .path = path, .config = translate_gguf_config(file), .text = read_gguf_text(file.metadata)};
  checkpoint.text.generation = translate_gguf_sampling(file.metadata);
  checkpoint.tensors = with_translated_names(file.tensors, family, checkpoint.config);
  if (family.adds_one) take_one_from_gains(checkpoint.tensors);
  constexpr std::string_view kRates = "A_log";
  for (const auto& [name, source] : Tensors(checkpoint.tensors)) {
    if (name.ends_with(kRates))
      restore_delta_net(name.substr(0, name.size() - kRates.size()), checkpoint.config, checkpoint.tensors);
  }
  return checkpoint;
}

}  // namespace ingot
