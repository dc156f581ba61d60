#include "compiler/readers/settings/speech_settings.h"

#include <algorithm>

#include "audio/source.h"
#include "base/error.h"
#include "compiler/readers/settings/generation_config.h"
#include "text/generation_rules.h"

namespace ingot {
namespace {

// transformers 5 saves it within the processor's file, and looks there first.
Config feature_extractor(const Checkpoint& checkpoint) {
  const Config processor = Config::read_optional(checkpoint.beside("processor_config.json"));
  for (const char* key : {"feature_extractor", "audio_processor"}) {
    if (processor.has(key)) return processor.section(key);
  }
  return Config::read_optional(checkpoint.beside("preprocessor_config.json"));
}

}  // namespace

Json checked_mel(const Checkpoint& checkpoint, audio::MelSettings mel) {
  using Scaling = audio::MelSettings::Scaling;
  const Config front = feature_extractor(checkpoint);
  const auto require = [&](std::string_view key, double supported) {
    if (front.number(key, supported) != supported) front.reject(key, str("{}", supported));
  };
  require("feature_size", mel.bins);
  require("hop_length", mel.hop);
  require("n_fft", mel.dft_size);
  require("sampling_rate", audio::kSampleRate);
  if (mel.scaling == Scaling::kRelativeFloor) {
    // Two frames make a position.
    const auto positions = static_cast<double>(checkpoint.config.size("max_source_positions", 1500));
    require("chunk_length", 2 * positions * mel.hop / audio::kSampleRate);
    require("dither", 0);
    require("padding_value", 0);
    front.require("padding_side", "right");
  } else {
    require("win_length", mel.window_size);
  }
  if (mel.scaling == Scaling::kPerBin && front.mentions("preemphasis"))
    mel.preemphasis = front.number("preemphasis", 0);
  if (mel.scaling == Scaling::kFixedFloor && front.mentions("global_log_mel_max"))
    mel.fixed_maximum = front.number("global_log_mel_max");
  return mel.to_json();
}

void require_plain_greedy(const Checkpoint& checkpoint, int64_t vocabulary) {
  const Config& generation = checkpoint.text.generation;
  const Json sampling = sampling_defaults(generation);
  const auto is_beyond = [&](const Json& id) { return id.as_int("suppress_tokens") >= vocabulary; };
  for (const auto& [key, value] : sampling.as_object("sampling")) {
    // A transducer's file suppresses the outputs that are durations.
    if (key == "suppress_tokens" && std::ranges::all_of(generation.list(key), is_beyond)) continue;
    SamplingOptions alone = read_sampling_defaults(Json::Object{{key, value}}, {}, nullptr);
    alone.temperature = 0;
    if (alone.changes_logits()) {
      refuse("{} changes which token is taken, and this model always takes the likeliest. Remove that key",
             generation.name(key));
    }
  }
}

}  // namespace ingot
