#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"

namespace ingot::cli {

// Refuses the `output` given to `flag` if it is, under any name, a file of the model or one of `inputs`.
void refuse_to_overwrite(std::string_view flag, const std::string& output, const ModelFlags& model,
                         const std::vector<std::string>& inputs);

}  // namespace ingot::cli
