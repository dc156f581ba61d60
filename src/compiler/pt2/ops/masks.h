#pragma once

#include "compiler/pt2/arrays/host.h"

namespace ingot::pt2 {

// For places that count through a shape in row-major order, the place along each of its dimensions.
Arrays coordinates_of(Array flat, const Sizes& shape);

}  // namespace ingot::pt2
