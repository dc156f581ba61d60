// GPT-2's spelling of bytes as printable characters, in which a space is Ġ.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot {

std::string to_byte_level(std::string_view bytes);
// Nothing if some character of `spelling` stands for no byte.
std::optional<std::string> from_byte_level(std::string_view spelling);

}  // namespace ingot
