#include "tasks/speech/windowed/settings.h"

#include "base/error.h"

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
  return settings;
}

}  // namespace ingot::windowed
