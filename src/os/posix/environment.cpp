#include "os/environment.h"

#include <cstdlib>

namespace ingot::os {
namespace {

std::optional<Path> folder_in(const char* name) {
  std::string value = variable(name).value_or("");
  if (value.empty()) return std::nullopt;
  return value;
}

}  // namespace

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::optional<Path> home_folder() { return folder_in("HOME"); }

std::optional<Path> user_cache_folder() {
  if (auto folder = folder_in("XDG_CACHE_HOME")) return folder;
  if (const auto home = home_folder()) return *home / ".cache";
  return std::nullopt;
}

Path temporary_folder() { return folder_in("TMPDIR").value_or("/tmp"); }

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  return local;
}

}  // namespace ingot::os
