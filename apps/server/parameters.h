#pragma once

#include <optional>

#include "base/json.h"
#include "server/api_error.h"

namespace ingot::server {

// The members of a request's JSON object. It notes which were asked for, so that none is silently ignored.
// Null counts as absent, and every refusal is an ApiError that names the parameter.
class Parameters {
 public:
  // `prefix` comes before each name in a refusal, for an object within another.
  explicit Parameters(Json object, std::string prefix = "");

  const Json& json(std::string_view name);
  std::optional<bool> flag(std::string_view name);
  std::optional<std::string> text(std::string_view name);
  std::optional<int64_t> integer(std::string_view name, int64_t least, int64_t most);
  std::optional<float> number(std::string_view name, float least, float most);

  // For a feature that the server lacks: refuses all but the values that ask for nothing.
  void allow_only(std::string_view name, const Json::Array& values);
  // Refuses any member that nobody has asked for.
  void finish() const;

 private:
  template <typename T>
  std::optional<T> read(std::string_view name, auto convert);

  Json object_;
  std::string prefix_;
  std::vector<std::string> asked_;
};

}  // namespace ingot::server
