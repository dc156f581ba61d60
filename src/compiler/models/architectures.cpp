#include "base/strings.h"
#include "compiler/models/dense_decoder.h"
#include "compiler/models/models.h"

namespace ingot {
namespace {

struct Architecture {
  std::string_view model_type;
  Json (*build)(nn::Builder&);
};

// `defaults` are those of the family's configuration class in transformers, where they differ from Llama's.
Json dense(nn::Builder& builder, const DenseFamily& family, const Json::Object& defaults = {}) {
  return build_dense_decoder(builder, builder.checkpoint().config.with_defaults(defaults), family);
}

using enum DenseFamily::Windows;

constexpr Architecture kArchitectures[] = {
    {"llama", [](nn::Builder& b) { return dense(b, {}); }},
    {"mistral",
     [](nn::Builder& b) {
       return dense(
           b, {.windows = kEveryLayer},
           {{"intermediate_size", 14336}, {"num_key_value_heads", 8}, {"max_position_embeddings", 131072}});
     }},
    {"mixtral",
     [](nn::Builder& b) {
       b.checkpoint().config.require("norm_topk_prob", true);
       return dense(b, {.windows = kEveryLayer, .expert_size = "intermediate_size"},
                    {{"intermediate_size", 14336},
                     {"num_key_value_heads", 8},
                     {"max_position_embeddings", 131072},
                     {"rms_norm_eps", 1e-5},
                     {"rope_theta", 1e6},
                     {"sliding_window", Json()},
                     {"num_experts", 8},
                     {"num_experts_per_tok", 2},
                     {"norm_topk_prob", true}});
     }},
    {"qwen2",
     [](nn::Builder& b) {
       return dense(b, {.qkv_bias = true, .windows = kChosenLayers},
                    {{"vocab_size", 151936}, {"max_position_embeddings", 32768}});
     }},
    {"qwen3",
     [](nn::Builder& b) {
       return dense(b, {.head_norms = true, .windows = kChosenLayers},
                    {{"vocab_size", 151936}, {"max_position_embeddings", 32768}, {"head_dim", 128}});
     }},
    {"qwen3_moe",
     [](nn::Builder& b) {
       return dense(
           b, {.head_norms = true, .windows = kEveryLayerIfAsked, .expert_size = "moe_intermediate_size"},
           {{"vocab_size", 151936},
            {"hidden_size", 2048},
            {"num_hidden_layers", 24},
            {"num_key_value_heads", 4},
            {"max_position_embeddings", 32768},
            {"moe_intermediate_size", 768},
            {"num_experts", 128},
            {"num_experts_per_tok", 8}});
     }},
    {"qwen3_5", build_qwen35},
    {"qwen3_5_text", build_qwen35},
    {"qwen3_5_moe", build_qwen35},
    {"qwen3_5_moe_text", build_qwen35},
    {"gemma2", build_gemma},
    {"gemma3_text", build_gemma},
    {"gemma3", build_gemma},
    {"mimo_v2_flash", build_mimo},
    {"gpt2", build_gpt2},
    {"whisper", build_whisper},
    {"voxtral", build_voxtral},
    {"voxtral_realtime", build_voxtral_realtime},
    {"parakeet_tdt", build_parakeet},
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

// Trainers rename the class, so only one that is named for another task counts. Its body was trained for
// another head, and would give plausible nonsense through the embedding.
void refuse_other_tasks(const Config& config) {
  const Json::Array classes = config.list("architectures");
  const auto is_other = [&](const Json& each) {
    const std::string& name = each.as_string(config.name("architectures"));
    return name.ends_with("Classification") || name.ends_with("QuestionAnswering");
  };
  if (!classes.empty() && std::ranges::all_of(classes, is_other))
    config.reject("architectures", "a model that generates");
}

const Architecture& architecture_of(const Config& config) {
  for (const Config& each : {config, config.section("text_config")}) {
    refuse_quantized(each);
    if (each.is_set("per_layer_config")) each.reject("per_layer_config", "none");
  }
  refuse_other_tasks(config);
  const std::string type = config.text("model_type");
  std::vector<std::string> known;
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.model_type == type) return architecture;
    known.emplace_back(architecture.model_type);
  }
  refuse("{}: the architecture '{:.60}' is not supported. Use a model whose model_type is one of {}",
         config.origin(), type, join(known, ", "));
}

}  // namespace

void check_architecture(const Config& config) { architecture_of(config); }

Json build_model(nn::Builder& builder) { return architecture_of(builder.checkpoint().config).build(builder); }

}  // namespace ingot
