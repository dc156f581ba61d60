#include "compiler/readers/gguf/gguf_families.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "compiler/readers/tensor_names.h"

namespace ingot {
namespace {

// Those without a name of ours are followed or checked in gguf_config.cpp, or only describe.
constexpr std::string_view kCommonKeys =
    "context_length=max_position_embeddings embedding_length=hidden_size "
    "feed_forward_length=intermediate_size "
    "attention.head_count=num_attention_heads attention.head_count_kv=num_key_value_heads "
    "attention.layer_norm_rms_epsilon=rms_norm_eps attention.layer_norm_epsilon= expert_count=num_experts "
    "expert_used_count=num_experts_per_tok expert_feed_forward_length=moe_intermediate_size vocab_size= "
    "block_count= "
    "attention.key_length= attention.value_length= attention.causal= rope.dimension_count= rope.freq_base= "
    "rope.scaling.type= rope.scaling.factor= rope.scaling.original_context_length= "
    "rope.scaling.yarn_beta_fast= "
    "rope.scaling.yarn_beta_slow= rope.scaling.yarn_truncate= rope.scaling.finetuned= tensor_data_layout=";

constexpr std::string_view kGraniteKeys =
    "attention.scale=attention_multiplier embedding_scale=embedding_multiplier "
    "residual_scale=residual_multiplier "
    "logit_scale=logits_scaling";
constexpr std::string_view kWindowKeys =
    "attention.sliding_window= attention.sliding_window_pattern= rope.freq_base_swa= "
    "rope.scaling.yarn_attn_factor= "
    "attn_logit_softcapping=attn_logit_softcapping final_logit_softcapping=final_logit_softcapping";
constexpr std::string_view kQwen35Keys =
    "ssm.conv_kernel=linear_conv_kernel_dim ssm.state_size=linear_key_head_dim "
    "ssm.group_count=linear_num_key_heads "
    "ssm.time_step_rank=linear_num_value_heads ssm.inner_size= "
    "full_attention_interval=full_attention_interval "
    "attention.recurrent_layers= rope.dimension_sections= nextn_predict_layers= "
    "expert_shared_feed_forward_length=shared_expert_intermediate_size";
constexpr std::string_view kQwen35Names =
    "attn_qkv=linear_attn.in_proj_qkv attn_gate=linear_attn.in_proj_z attn_qkv_gate=linear_attn.both_qkv_z "
    "ssm_beta=linear_attn.in_proj_b ssm_alpha=linear_attn.in_proj_a ssm_beta_alpha=linear_attn.both_b_a "
    "ssm_a=linear_attn.A_log ssm_dt.bias=linear_attn.dt_bias ssm_conv1d=linear_attn.conv1d "
    "ssm_norm=linear_attn.norm "
    "ssm_out=linear_attn.out_proj";

constexpr GgufFamily kGgufFamilies[] = {
    {"llama", "llama", true, false, "attention.sliding_window="},
    {"mistral3", "ministral3", true, false,
     "attention.sliding_window= attention.temperature_scale= rope.scaling.yarn_log_multiplier="},
    {"qwen2", "qwen2"},
    {"qwen2moe", "qwen2_moe", false, false,
     "expert_shared_feed_forward_length=shared_expert_intermediate_size"},
    {"qwen3", "qwen3"},
    {"qwen3moe", "qwen3_moe", false, false, "expert_shared_feed_forward_length="},
    {"qwen35", "qwen3_5_text", false, true, kQwen35Keys, kQwen35Names},
    {"qwen35moe", "qwen3_5_moe_text", false, true, kQwen35Keys, kQwen35Names},
    {"gemma", "gemma", false, true},
    {"gemma2", "gemma2", false, true, kWindowKeys},
    {"gemma3", "gemma3_text", false, true, kWindowKeys},
    {"gemma4", "gemma4_text", false, false,
     "attention.sliding_window= attention.sliding_window_pattern= rope.freq_base_swa= "
     "rope.dimension_count_swa= "
     "attention.key_length_swa= attention.value_length_swa= attention.shared_kv_layers=num_kv_shared_layers "
     "embedding_length_per_layer_input=hidden_size_per_layer_input "
     "final_logit_softcapping=final_logit_softcapping",
     "per_layer_token_embd=embed_tokens_per_layer per_layer_model_proj=per_layer_model_projection "
     "per_layer_proj_norm=per_layer_projection_norm inp_gate=per_layer_input_gate proj=per_layer_projection "
     "post_norm=post_per_layer_input_norm layer_output_scale.weight=layer_scalar ffn_gate_inp=router.proj "
     "ffn_gate_inp.scale=router.scale ffn_down_exps.scale=router.per_expert_scale "
     "ffn_gate_exps=experts.gate_proj "
     "ffn_up_exps=experts.up_proj ffn_gate_up_exps=experts.gate_up_proj ffn_down_exps=experts.down_proj "
     "pre_ffw_norm_2=pre_feedforward_layernorm_2 post_ffw_norm_1=post_feedforward_layernorm_1 "
     "post_ffw_norm_2=post_feedforward_layernorm_2"},
    {"gpt-oss", "gpt_oss", false, false, kWindowKeys,
     "attn_sinks=self_attn.sinks attn_sinks.weight=self_attn.sinks"},
    {"deepseek2", "deepseek_v3", false, false,
     "leading_dense_block_count=first_k_dense_replace attention.q_lora_rank= "
     "attention.kv_lora_rank=kv_lora_rank "
     "attention.key_length_mla= attention.value_length_mla= expert_shared_count=n_shared_experts "
     "expert_weights_scale=routed_scaling_factor expert_weights_norm= expert_gating_func= "
     "expert_group_count=n_group "
     "expert_group_used_count=topk_group rope.scaling.yarn_log_multiplier= nextn_predict_layers=",
     "attn_q_a=self_attn.q_a_proj attn_q_a_norm=self_attn.q_a_layernorm attn_q_b=self_attn.q_b_proj "
     "attn_kv_a_mqa=self_attn.kv_a_proj_with_mqa attn_kv_a_norm=self_attn.kv_a_layernorm "
     "attn_kv_b=self_attn.kv_b_proj "
     "attn_k_b=self_attn.k_b_proj attn_v_b=self_attn.v_b_proj "
     "exp_probs_b.bias=mlp.gate.e_score_correction_bias "
     "ffn_gate_shexp=mlp.shared_experts.gate_proj ffn_up_shexp=mlp.shared_experts.up_proj "
     "ffn_down_shexp=mlp.shared_experts.down_proj"},
    {"phi2", "phi"},
    {"phi3", "phi3", false, false,
     "attention.sliding_window= rope.scaling.attn_factor=", "ffn_up=mlp.gate_up_proj"},
    {"granite", "granite", true, false, kGraniteKeys},
    {"granitemoe", "granitemoe", true, false, kGraniteKeys},
    {"smollm3", "smollm3", true, false, "attention.rope_pattern=no_rope_layers"},
    {"lfm2", "lfm2", false, false, "shortconv.l_cache=conv_L_cache",
     "token_embd_norm=model.norm shortconv.conv=conv.conv shortconv.in_proj=conv.in_proj "
     "shortconv.out_proj=conv.o_proj"},
    {"olmo", "olmo", true, false, "attention.clamp_kqv=clip_qkv"},
    {"olmo2", "olmo2", false, false,
     "attention.sliding_window= attention.sliding_window_pattern= rope.freq_base_swa= "
     "rope.scaling.yarn_attn_factor= rope.scaling.attn_factor="},
    {"olmoe", "olmoe"},
    {"glm4", "glm4", false, false, "nextn_predict_layers=", "ffn_up=mlp.gate_up_proj"},
    {"cohere2", "cohere2", false, false,
     "attention.sliding_window= attention.sliding_window_pattern= logit_scale=logit_scale"},
    {"starcoder2", "starcoder2", false, false, "attention.sliding_window="},
    {"stablelm", "stablelm", false, false, "use_parallel_residual="},
    {"gptneox", "gpt_neox", false, false, "use_parallel_residual=use_parallel_residual"},
    {"exaone4", "exaone4", false, false, kWindowKeys},
    {"seed_oss", "seed_oss"},
};

// A factor of 1 changes nothing.
constexpr std::string_view kFactors[] = {"rope.scale_linear",
                                         "rope.scaling.attn_factor",
                                         "rope.scaling.yarn_attn_factor",
                                         "rope.scaling.yarn_ext_factor",
                                         "logit_scale",
                                         "embedding_scale",
                                         "residual_scale"};

}  // namespace

std::string_view GgufFamily::config_key(std::string_view setting) const {
  return look_up(keys, setting).value_or(look_up(kCommonKeys, setting).value_or(""));
}

const GgufFamily& gguf_family_of(const Config& metadata) {
  metadata.require("general.type", "model");
  const std::string architecture = metadata.text("general.architecture");
  const auto* const family = std::ranges::find(kGgufFamilies, architecture, &GgufFamily::architecture);
  if (family == std::end(kGgufFamilies)) {
    std::vector<std::string> known;
    for (const GgufFamily& each : kGgufFamilies) known.emplace_back(each.architecture);
    metadata.reject("general.architecture", "one of " + join(known, ", "));
  }
  const Config settings = gguf_settings(metadata, architecture);
  for (const auto& [key, value] : settings.members()) {
    if (look_up(kCommonKeys, key) || look_up(family->keys, key)) continue;
    if (std::ranges::count(kFactors, key) > 0 ? settings.number(key) != 1 : settings.is_set(key))
      refuse_gguf_setting(settings, key);
  }
  return *family;
}

Config gguf_settings(const Config& metadata, const std::string& group) {
  Json::Object settings;
  for (const auto& [key, value] : metadata.members()) {
    if (key.starts_with(group + ".")) settings.emplace_back(key.substr(group.size() + 1), value);
  }
  return {std::move(settings), metadata.origin(), group + "."};
}

void refuse_gguf_setting(const Config& settings, std::string_view key) {
  refuse(
      "{} is {:.60}, and Ingot would give other results by ignoring it. Export the original checkpoint with "
      "--quant instead",
      settings.name(key), settings[key].dump());
}

}  // namespace ingot
