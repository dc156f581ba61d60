#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// In the order of their ids, which follow the start token's.
std::vector<std::string> whisper_language_codes();

// "de" for "de", "<|de|>" or "German". An unknown name stays as it is.
std::string whisper_language_code(std::string_view spelling);

}  // namespace ingot
