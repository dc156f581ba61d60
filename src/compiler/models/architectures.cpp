#include "base/strings.h"
#include "compiler/models/dense_decoder.h"
#include "compiler/models/models.h"

namespace ingot {
namespace {

struct Architecture {
  std::string_view model_type;
  std::string_view class_name;
  Json (*build)(nn::Builder&);
};

Json dense(nn::Builder& builder, const DenseFamily& family) {
  return build_dense_decoder(builder, builder.checkpoint().config, family);
}

using enum DenseFamily::Windows;

constexpr Architecture kArchitectures[] = {
    {"llama", "LlamaForCausalLM", [](nn::Builder& b) { return dense(b, {}); }},
    {"mistral", "MistralForCausalLM", [](nn::Builder& b) { return dense(b, {.windows = kEveryLayer}); }},
    {"qwen2", "Qwen2ForCausalLM",
     [](nn::Builder& b) { return dense(b, {.qkv_bias = true, .windows = kChosenLayers}); }},
    {"qwen3", "Qwen3ForCausalLM",
     [](nn::Builder& b) { return dense(b, {.head_norms = true, .windows = kChosenLayers}); }},
    {"qwen3_5", "Qwen3_5ForConditionalGeneration", build_qwen35},
    {"qwen3_5_text", "Qwen3_5ForCausalLM", build_qwen35},
    {"qwen3_5_moe", "Qwen3_5MoeForConditionalGeneration", build_qwen35},
    {"qwen3_5_moe_text", "Qwen3_5MoeForCausalLM", build_qwen35},
    {"gemma3_text", "Gemma3ForCausalLM", build_gemma3},
    {"gemma3", "Gemma3ForConditionalGeneration", build_gemma3},
    {"gpt2", "GPT2LMHeadModel", build_gpt2},
    {"whisper", "WhisperForConditionalGeneration", build_whisper},
    {"voxtral", "VoxtralForConditionalGeneration", build_voxtral},
    {"voxtral_realtime", "VoxtralRealtimeForConditionalGeneration", build_voxtral_realtime},
    {"parakeet_tdt", "ParakeetForTDT", build_parakeet},
};

void refuse_quantized(const Config& config) {
  for (const char* key : {"quantization_config", "compression_config", "quantization"}) {
    if (!config.has(key)) continue;
    refuse(
        "{} is set, and Ingot cannot read weights that were quantized that way. Export the original "
        "checkpoint with --quant",
        config.name(key));
  }
}

}  // namespace

Json build_model(nn::Builder& builder) {
  const Config& config = builder.checkpoint().config;
  refuse_quantized(config);
  refuse_quantized(config.section("text_config"));
  const std::string type = config.text("model_type");
  std::vector<std::string> known;
  for (const Architecture& architecture : kArchitectures) {
    known.emplace_back(architecture.model_type);
    if (architecture.model_type != type) continue;
    // A classifier or a model with its own code shares the type, and would give plausible nonsense.
    const Json::Array classes = config.list("architectures");
    if (!classes.empty() && std::ranges::find(classes, Json(architecture.class_name)) == classes.end()) {
      config.reject("architectures", architecture.class_name);
    }
    return architecture.build(builder);
  }
  refuse("{}: the architecture '{:.60}' is not supported. Use a model whose model_type is one of {}",
         config.origin(), type, join(known, ", "));
}

}  // namespace ingot
