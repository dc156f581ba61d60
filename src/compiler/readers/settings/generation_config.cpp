#include "compiler/readers/settings/generation_config.h"

#include <algorithm>

#include "base/error.h"
#include "text/generation_rules.h"

namespace ingot {
namespace {

void refuse_other_searches(const Config& generation) {
  const auto refuse_if = [&](bool is_on, std::string_view key, std::string_view method) {
    if (!is_on) return;
    refuse(
        "{} asks for {}, which Ingot does not do. To decode without it, remove that key; for a model from "
        "the "
        "hub, in a copy of its folder",
        generation.name(key), method);
  };
  refuse_if(generation.integer("num_beams", 1) > 1, "num_beams", "beam search");
  refuse_if(generation.number("penalty_alpha", 0) > 0 && !generation.flag("do_sample") &&
                generation.integer("top_k", 50) > 1,
            "penalty_alpha", "contrastive search");
  refuse_if(generation.number("guidance_scale", 1) != 1, "guidance_scale", "classifier-free guidance");
  for (const auto& [key, method] : {std::pair{"constraints", "constrained beam search"},
                                    {"force_words_ids", "constrained beam search"},
                                    {"dola_layers", "DoLa decoding"},
                                    {"token_healing", "token healing"},
                                    {"watermarking_config", "a watermark"},
                                    {"max_time", "a limit by the clock"}})
    refuse_if(generation.is_set(key), key, method);
}

}  // namespace

Config find_generation_config(const Path& folder, const Config& config) {
  if (const Path file = folder / "generation_config.json"; std::filesystem::exists(file))
    return Config::read(file);
  Config merged = config.section("text_config");
  for (const auto& [key, value] : config.members()) {
    if (!value.is_null()) merged.set(key, value);
  }
  return {merged.members(), config.origin()};
}

Json sampling_defaults(const Config& generation) {
  // Older versions of transformers wrote their default into every file.
  constexpr int64_t kUnchosenLength = 20;
  refuse_other_searches(generation);
  Json sampling = Json::Object{};
  // As in transformers, the draw is greedy unless the file asks for sampling.
  if (generation.flag("do_sample")) {
    sampling.set("temperature", generation.number("temperature", 1));
    sampling.set("top_k", std::max<int64_t>(generation.integer("top_k", 50), 0));
  }
  for (const char* key : {"top_p", "min_p", "repetition_penalty"}) {
    if (generation.has(key)) sampling.set(key, generation.number(key));
  }
  for (const std::string_view key : GenerationRules::kKeys) {
    if (generation.has(key) && (key != "max_length" || generation[key] != Json(kUnchosenLength)))
      sampling.set(key, generation[key]);
  }
  if (generation.flag("force_bos_token_to_be_generated"))
    sampling.set("forced_bos_token_id", generation["bos_token_id"]);
  try {
    read_sampling_defaults(sampling, {}, nullptr).validate();
  } catch (const InputError& error) {
    refuse("{}: {}. Correct it", generation.origin(), error.what());
  }
  return sampling;
}

}  // namespace ingot
