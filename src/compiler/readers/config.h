#pragma once

#include <optional>

#include "base/json.h"

namespace ingot {

// The settings of a checkpoint. Every refusal names the file and the key. A null value counts as absent.
class Config {
 public:
  Config() = default;
  Config(Json values, std::string origin, std::string prefix = "");
  static Config read(const Path& path);
  // An empty one if there is no such file.
  static Config read_optional(const Path& path);

  const std::string& origin() const { return origin_; }
  const Json& operator[](std::string_view key) const { return values_[key]; }
  const Json::Object& members() const { return values_.as_object(origin_); }
  bool has(std::string_view key) const { return !values_[key].is_null(); }
  // Whether the key is there at all, even as null.
  bool mentions(std::string_view key) const;
  // Whether its value is any other than null, false, 0 or an empty one.
  bool is_set(std::string_view key) const;

  void set(std::string_view key, Json value) { values_.set(key, std::move(value)); }
  // With these values for the keys that it does not mention.
  Config with_defaults(const Json::Object& defaults) const;

  // Without a fallback the key is required.
  int64_t size(std::string_view key, std::optional<int64_t> fallback = {}) const;  // a positive integer
  int64_t integer(std::string_view key, std::optional<int64_t> fallback = {}) const;
  double number(std::string_view key, std::optional<double> fallback = {}) const;
  double positive(std::string_view key, std::optional<double> fallback = {}) const;
  std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;
  bool flag(std::string_view key, bool fallback = false) const;
  // Empty if absent. A single value counts as a list of one.
  Json::Array list(std::string_view key) const;
  Config section(std::string_view key) const;

  // Refuses any other value than this or none, since ignoring it would compute another model.
  void require(std::string_view key, const Json& supported) const;
  [[noreturn]] void reject(std::string_view key, std::string_view expected) const;

  // "config.json: rope_scaling.factor"
  std::string name(std::string_view key) const;

 private:
  const Json& required(std::string_view key) const;

  Json values_ = Json::Object{};
  std::string origin_;
  std::string prefix_;
};

}  // namespace ingot
