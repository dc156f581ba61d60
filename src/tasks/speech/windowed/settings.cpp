#include "tasks/speech/windowed/settings.h"

#include "base/error.h"
#include "text/generation_rules.h"

namespace ingot::windowed {
namespace {

// Far above any real model's.
constexpr int64_t kMostPositions = 1 << 16;
// The context must hold the tokens that start a window, and as many again.
constexpr int64_t kLeastContext = 16;

int64_t within(const Json& value, std::string_view what, int64_t least, int64_t most) {
  const int64_t number = value.as_int(what);
  if (number < least || number > most) refuse("{} is {}, not from {} to {}", what, number, least, most);
  return number;
}

bool flag(const Json& from, std::string_view key, bool fallback) {
  return from[key].is_null() ? fallback : from[key].as_bool(key);
}

void read_defaults(const Json& stored, Settings& settings) {
  settings.defaults = {
      .language = stored["language"].is_null() ? "" : stored["language"].as_string("language"),
      .translate = flag(stored, "translate", false),
      .yields = flag(stored, "yields", false)};
  if (!settings.defaults.language.empty() && !settings.languages.contains(settings.defaults.language))
    refuse("its default language is none of its languages");
}

// The keys are transformers'.
void read_decoding(const Json& stored, Settings& settings) {
  const auto read = [&](std::string_view key, double& value) {
    if (!stored[key].is_null()) value = stored[key].as_number(key);
  };
  read("compression_ratio_threshold", settings.thresholds.most_compression);
  read("logprob_threshold", settings.thresholds.least_log_probability);
  read("no_speech_threshold", settings.thresholds.likely_silence);
  if (const Json& conditions = stored["condition_on_prev_tokens"]; !conditions.is_null())
    settings.conditions_on_earlier = conditions.as_bool("condition_on_prev_tokens");
  if (!stored["num_beams"].is_null())
    settings.beams.width = static_cast<int>(within(stored["num_beams"], "num_beams", 1, kMostPositions));
  read("length_penalty", settings.beams.length_penalty);
  if (stored["early_stopping"] == Json(true)) settings.beams.end = BeamRules::End::kAtOnce;
  if (stored["early_stopping"] == Json("never")) settings.beams.end = BeamRules::End::kIfNoneCanBeBetter;
  settings.beams.renormalizes = flag(stored, "renormalize_logits", false);
  SamplingOptions penalties = read_sampling_defaults(stored, {settings.tokens.end}, nullptr);
  penalties.temperature = 0;
  penalties.validate();
  // For Whisper, max_length does not count the prompt.
  settings.token_limit = penalties.rules->answer_limit(0).value_or(settings.context_limit / 2);
  settings.sampling = {
      .temperature = 0, .repetition_penalty = penalties.repetition_penalty, .rules = penalties.rules};
}

}  // namespace

Settings Settings::read(const Artifact& artifact) {
  const Json& task = artifact.task();
  const int64_t vocabulary = within(task["vocabulary"], "vocabulary", 1, INT32_MAX);
  const auto id = [&](const Json& value, std::string_view what) {
    return static_cast<Token>(within(value, what, 0, vocabulary - 1));
  };
  const auto special = [&](std::string_view key) { return id(task["tokens"][key], key); };
  const auto ids = [&](std::string_view key) {
    std::vector<Token> tokens;
    for (const Json& each : task[key].as_array(key)) tokens.push_back(id(each, key));
    return tokens;
  };
  const auto positions = [&](std::string_view key, int64_t least) {
    return within(task[key], key, least, kMostPositions);
  };

  Settings settings{.name = task["name"].as_string("name"),
                    .mel = audio::MelSettings::from_json(task["mel"]),
                    .audio_positions = positions("audio_positions", 1),
                    .context_limit = positions("context_limit", kLeastContext),
                    .vocabulary = vocabulary,
                    .tokens = {.end = special("end"),
                               .start = special("start"),
                               .translate = special("translate"),
                               .transcribe = special("transcribe"),
                               .previous = special("previous"),
                               .no_speech = special("no_speech"),
                               .no_timestamps = special("no_timestamps"),
                               .first_timestamp = special("first_timestamp")},
                    .translates = task["translates"].as_bool("translates"),
                    .suppressed = ids("suppressed"),
                    .suppressed_first = ids("suppressed_first"),
                    .latest_first_timestamp = positions("latest_first_timestamp", 0)};
  if (settings.tokens.is_timestamp(settings.tokens.end)) refuse("its timestamps overlap its text");
  for (const auto& [code, token] : task["languages"].as_object("languages"))
    settings.languages[code] = id(token, code);
  settings.is_quantized = std::ranges::any_of(artifact.module().weights, [](const Weight& weight) {
    return weight.packing && weight.packing->format.is_quantized();
  });
  read_defaults(task["defaults"], settings);
  read_decoding(task["decoding"], settings);
  return settings;
}

}  // namespace ingot::windowed
