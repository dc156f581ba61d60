// The settings of the user who started the process.
#pragma once

#include <ctime>
#include <optional>
#include <string>

#include "os/file.h"

namespace ingot::os {

// Nothing if the variable is not set. An empty one is set.
std::optional<std::string> variable(const char* name);

std::optional<Path> home_folder();
// Where programs keep what they can make again.
std::optional<Path> user_cache_folder();
Path temporary_folder();

// The present, in the user's time zone.
std::tm local_time();

}  // namespace ingot::os
