#pragma once

#include <cstdint>

namespace ingot::os {

enum class Stream : uint8_t { kInput, kOutput, kError };

bool is_terminal(Stream stream);
bool is_pipe(Stream stream);
// 0 if it does not tell.
int terminal_columns(Stream stream);

}  // namespace ingot::os
