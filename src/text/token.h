#pragma once

#include <cstdint>

namespace ingot {

using Token = int32_t;

}  // namespace ingot
