#include "server/parameters.h"

#include <algorithm>
#include <functional>

namespace ingot::server {

Parameters::Parameters(Json object, std::string prefix)
    : object_(std::move(object)), prefix_(std::move(prefix)) {
  if (!object_.is_object()) refuse("expected a JSON object, found {:.60}", object_.dump());
}

const Json& Parameters::json(std::string_view name) {
  asked_.emplace_back(name);
  return object_[name];
}

template <typename T>
std::optional<T> Parameters::read(std::string_view name, auto convert) {
  const Json& value = json(name);
  if (value.is_null()) return std::nullopt;
  const std::string full_name = prefix_ + std::string(name);
  try {
    return std::invoke(convert, value, full_name);
  } catch (const InputError& error) {
    throw ApiError(400, error.what(), "", full_name);
  }
}

std::optional<bool> Parameters::flag(std::string_view name) { return read<bool>(name, &Json::as_bool); }

std::optional<std::string> Parameters::text(std::string_view name) {
  return read<std::string>(name, &Json::as_string);
}

std::optional<int64_t> Parameters::integer(std::string_view name, int64_t least, int64_t most) {
  return read<int64_t>(name, [&](const Json& json, std::string_view what) {
    const int64_t value = json.as_int(what);
    if (value < least || value > most)
      refuse("{}: must be from {} to {}, but is {}", what, least, most, value);
    return value;
  });
}

std::optional<float> Parameters::number(std::string_view name, float least, float most) {
  return read<float>(name, [&](const Json& json, std::string_view what) {
    const double value = json.as_number(what);
    if (value < least || value > most)
      refuse("{}: must be from {} to {}, but is {}", what, least, most, value);
    return static_cast<float>(value);
  });
}

void Parameters::allow_only(std::string_view name, const Json::Array& values) {
  const Json& value = json(name);
  if (value.is_null() || std::ranges::find(values, value) != values.end()) return;
  refuse_parameter(prefix_ + std::string(name), "this server cannot honour {:.60}. Leave it out, or send {}",
                   value.dump(), values.front().dump());
}

void Parameters::finish() const {
  for (const auto& [name, value] : object_.as_object("the request")) {
    if (value.is_null() || std::ranges::find(asked_, name) != asked_.end()) continue;
    refuse_parameter(str("{}{:.60}", prefix_, name), "this server has no such parameter. Leave it out");
  }
}

}  // namespace ingot::server
