#include "compiler/readers/config.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace ingot {
namespace {

// Python writes Infinity, as for a token's bias, and NaN, as for a trainer's loss. JSON lacks both. The first
// becomes the largest number, and the second text, which no setting takes for a number.
std::string as_strict_json(std::string_view text) {
  std::string strict;
  bool in_string = false;
  while (!text.empty()) {
    std::string_view word = text.substr(0, in_string && text[0] == '\\' ? 2 : 1), meant = word;
    if (word == "\"") in_string = !in_string;
    if (!in_string && text.starts_with("Infinity")) std::tie(word, meant) = std::pair("Infinity", "1.79e308");
    if (!in_string && text.starts_with("NaN")) std::tie(word, meant) = std::pair("NaN", R"("NaN")");
    strict += meant;
    text.remove_prefix(word.size());
  }
  return strict;
}

}  // namespace

Config::Config(Json values, std::string origin, std::string prefix)
    : values_(std::move(values)), origin_(std::move(origin)), prefix_(std::move(prefix)) {
  values_.as_object(origin_);
}

Config Config::read(const Path& path) {
  return {Json::parse(as_strict_json(read_text_file(path)), path.string()), path.string()};
}

Config Config::read_optional(const Path& path) {
  return std::filesystem::exists(path) ? read(path) : Config(Json::Object{}, path.string());
}

bool Config::mentions(std::string_view key) const {
  return std::ranges::any_of(members(), [&](const auto& member) { return member.first == key; });
}

bool Config::is_set(std::string_view key) const {
  const Json& value = values_[key];
  if (value.is_number()) return value.as_number(key) != 0;
  return has(key) && value != Json(false) && value != Json("") && value != Json(Json::Array{}) &&
         value != Json(Json::Object{});
}

Config Config::with_defaults(const Json::Object& defaults) const {
  Config completed = *this;
  for (const auto& [key, value] : defaults) {
    if (!mentions(key)) completed.set(key, value);
  }
  return completed;
}

int64_t Config::size(std::string_view key, std::optional<int64_t> fallback) const {
  const int64_t value = integer(key, fallback);
  if (value < 1 || value > INT32_MAX) reject(key, "a positive size");
  return value;
}

int64_t Config::integer(std::string_view key, std::optional<int64_t> fallback) const {
  if (!has(key) && fallback) return *fallback;
  const Json& value = required(key);
  if (value.is_int()) return value.as_int(key);
  // Some tools write every number with a fraction.
  const double real = value.as_number(name(key));
  if (real != std::floor(real) || std::abs(real) > 0x1p53) reject(key, "a whole number");
  return static_cast<int64_t>(real);
}

double Config::number(std::string_view key, std::optional<double> fallback) const {
  return !has(key) && fallback ? *fallback : required(key).as_number(name(key));
}

double Config::positive(std::string_view key, std::optional<double> fallback) const {
  const double value = number(key, fallback);
  if (!std::isnormal(static_cast<float>(value)) || value < 0) reject(key, "a positive number");
  return value;
}

std::string Config::text(std::string_view key, std::optional<std::string> fallback) const {
  return !has(key) && fallback ? *std::move(fallback) : required(key).as_string(name(key));
}

bool Config::flag(std::string_view key, bool fallback) const {
  return has(key) ? values_[key].as_bool(name(key)) : fallback;
}

Json::Array Config::list(std::string_view key) const {
  if (!has(key)) return {};
  return values_[key].is_array() ? values_[key].as_array(key) : Json::Array(1, values_[key]);
}

Config Config::section(std::string_view key) const {
  return {has(key) ? values_[key].as_object(name(key)) : Json::Object{}, origin_, str("{}{}.", prefix_, key)};
}

void Config::require(std::string_view key, const Json& supported) const {
  const Json& value = values_[key];
  const bool numeric = value.is_number() && supported.is_number();
  if (!has(key) || (numeric ? value.as_number(key) == supported.as_number(key) : value == supported)) return;
  reject(key, supported.is_null() ? "none" : supported.dump());
}

void Config::reject(std::string_view key, std::string_view expected) const {
  refuse("{}: expected {}, found {:.80}. Correct it, or use a model that docs/models.md lists", name(key),
         expected, has(key) ? values_[key].dump() : "nothing");
}

std::string Config::name(std::string_view key) const { return str("{}: {}{}", origin_, prefix_, key); }

const Json& Config::required(std::string_view key) const {
  if (!has(key)) refuse("{} is missing. Restore it from the published checkpoint", name(key));
  return values_[key];
}

}  // namespace ingot
