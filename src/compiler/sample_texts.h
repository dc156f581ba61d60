#pragma once

#include <string_view>

namespace ingot {

// What export shows a model, to learn which weights matter: short pieces of many kinds and languages.
std::string_view calibration_text();

// What `export --check` measures on. It shares no sentence with the other.
std::string_view check_text();

}  // namespace ingot
