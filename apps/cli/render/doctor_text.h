#pragma once

#include "base/json.h"

namespace ingot::cli {

// What `ingot doctor` prints in place of the report that --json gives.
std::string doctor_text(const Json& report);

}  // namespace ingot::cli
