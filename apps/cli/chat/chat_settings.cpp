#include "cli/chat/chat_settings.h"

#include "base/error.h"
#include "base/strings.h"

namespace ingot::cli {
namespace {

constexpr std::pair<std::string_view, std::optional<float> SamplingOverrides::*> kRealKeys[] = {
    {"temperature", &SamplingOverrides::temperature},
    {"top_p", &SamplingOverrides::top_p},
    {"min_p", &SamplingOverrides::min_p},
    {"repetition_penalty", &SamplingOverrides::repetition_penalty},
    {"presence_penalty", &SamplingOverrides::presence_penalty},
    {"frequency_penalty", &SamplingOverrides::frequency_penalty}};

float real_number(std::string_view key, const std::string& value) {
  char* end = nullptr;
  const float number = std::strtof(value.c_str(), &end);
  if (value.empty() || *end != '\0') refuse("/set {}: expected a number, found '{}'", key, value);
  return number;
}

int64_t whole_number(std::string_view key, std::string_view value, int64_t least) {
  const std::optional<int64_t> number = parse_integer(value);
  if (number < least) refuse("/set {}: expected a whole number from {} up, found '{}'", key, least, value);
  return *number;
}

void assign(ChatSettings& settings, std::string_view key, std::string_view value) {
  for (const auto& [name, field] : kRealKeys) {
    if (key != name) continue;
    settings.sampling.*field = real_number(key, std::string(value));
    return;
  }
  if (key == "top_k") {
    settings.sampling.top_k = static_cast<int>(std::min<int64_t>(whole_number(key, value, 0), INT32_MAX));
  } else if (key == "seed") {
    settings.sampling.seed = whole_number(key, value, 0);
  } else if (key == "max_tokens") {
    settings.max_tokens = whole_number(key, value, 1);
  } else if (key == "stop") {
    settings.stops.clear();
    for (const std::string_view stop : split(value, ',')) {
      if (!stop.empty()) settings.stops.emplace_back(stop);
    }
  } else if (key == "thinking") {
    if (value != "true" && value != "false")
      refuse("/set thinking: expected true or false, found '{}'", value);
    settings.thinking = value == "true";
  } else {
    refuse("/set has no key '{}'. See /help", key);
  }
}

}  // namespace

void ChatSettings::validate() const {
  overridden({}, sampling);
  const StopStrings checked(stops);
}

ChatSettings ChatSettings::with(std::string_view assignments) const {
  ChatSettings settings = *this;
  if (assignments.empty()) refuse("/set needs a setting, such as /set temperature=0.5;max_tokens=100");
  for (const std::string_view entry : split(assignments, ';')) {
    if (trim(entry).empty()) continue;
    const size_t equals = entry.find('=');
    if (equals == std::string_view::npos) refuse("/set: expected key=value, found '{}'", entry);
    assign(settings, trim(entry.substr(0, equals)), trim(entry.substr(equals + 1)));
  }
  settings.validate();
  return settings;
}

}  // namespace ingot::cli
