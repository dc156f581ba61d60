#pragma once

#include "cli/commands.h"
#include "tasks/language_session.h"

namespace ingot::cli {

// Both say which device they took.
std::unique_ptr<Backend> open_device(const DeviceFlags& flags, int64_t bytes_needed = 0);
LanguageSession open_session(const LanguageModel& model, const DeviceFlags& flags, Capacity capacity);

}  // namespace ingot::cli
