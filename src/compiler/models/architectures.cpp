#include "base/strings.h"
#include "compiler/models/embedders/embedder.h"
#include "compiler/models/families/families.h"
#include "compiler/models/models.h"
#include "compiler/readers/quantized/quantized.h"

namespace ingot {
namespace {

struct Architecture {
  std::string_view model_type;
  Json (*build)(nn::Builder&);
};

// Of these, Ingot reads the text model.
constexpr std::pair<std::string_view, std::string_view> kWrappers[] = {{"gemma3", "gemma3_text"},
                                                                       {"gemma4", "gemma4_text"},
                                                                       {"mistral3", "mistral"},
                                                                       {"idefics3", "llama"},
                                                                       {"smolvlm", "llama"}};

// Beside these, families/families.cpp has the relatives of Llama.
constexpr Architecture kArchitectures[] = {
    {"qwen3_5", build_qwen35},
    {"qwen3_5_text", build_qwen35},
    {"qwen3_5_moe", build_qwen35},
    {"qwen3_5_moe_text", build_qwen35},
    {"gpt2", build_gpt2},
    {"bert", build_text_encoder},
    {"distilbert", build_text_encoder},
    {"roberta", build_text_encoder},
    {"xlm-roberta", build_text_encoder},
    {"mpnet", build_text_encoder},
    {"whisper", build_whisper},
    {"voxtral", build_voxtral},
    {"voxtral_realtime", build_voxtral_realtime},
    {"parakeet_tdt", build_parakeet},
};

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

// Null for a model that is no relative of Llama.
std::unique_ptr<DenseDecoder> decoder_for(const Config& whole) {
  std::string type = whole.text("model_type");
  Config config = whole;
  for (const auto& [wrapper, usual] : kWrappers) {
    if (type != wrapper) continue;
    if (whole.has("text_config")) config = whole.section("text_config");
    type = whole.section("text_config").text("model_type", std::string(usual));
    break;
  }
  const auto found = std::ranges::find(dense_families(), type, &NamedFamily::model_type);
  return found == dense_families().end() ? nullptr : make_decoder(config, found->family);
}

void refuse_for_all(const Config& config) {
  check_quantization(config);
  if (!is_text_encoder(config)) refuse_other_tasks(config);
}

const Architecture& architecture_of(const Config& config) {
  for (const Config& each : {config, config.section("text_config")}) {
    if (each.is_set("per_layer_config")) each.reject("per_layer_config", "none");
  }
  const std::string type = config.text("model_type");
  std::vector<std::string> known;
  for (const NamedFamily& each : dense_families()) known.emplace_back(each.model_type);
  for (const auto& wrapper : kWrappers) known.emplace_back(wrapper.first);
  if (std::ranges::count(known, type) > 0)
    config.section("text_config").reject("model_type", "a text model that Ingot runs");
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.model_type == type) return architecture;
    known.emplace_back(architecture.model_type);
  }
  refuse("{}: the architecture '{:.60}' is not supported. Use a model whose model_type is one of {}",
         config.origin(), type, join(known, ", "));
}

}  // namespace

void check_architecture(const Config& config) {
  refuse_for_all(config);
  if (!decoder_for(config)) architecture_of(config);
}

Json build_model(nn::Builder& builder) {
  const Config& config = builder.checkpoint().config;
  refuse_for_all(config);
  const std::unique_ptr<DenseDecoder> decoder = decoder_for(config);
  if (!decoder) return architecture_of(config).build(builder);
  if (config.has("text_config") || config.text("model_type").starts_with("gemma"))
    builder.ignore_parts({"vision_tower.", "multi_modal_projector.", "audio_tower.", "embed_vision.",
                          "embed_audio.", "vision_model.", "connector."});
  return decoder->build(builder);
}

}  // namespace ingot
