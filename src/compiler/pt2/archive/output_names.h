#pragma once

#include "base/json.h"

namespace ingot::pt2 {

// The model's own name for each of the leaves that it returns: the keys, fields and positions that lead to
// it, with dots between. It is empty where there are only positions.
std::vector<std::string> output_names(const Json& program);

}  // namespace ingot::pt2
