#pragma once

#include "compiler/draft.h"
#include "compiler/export.h"

namespace ingot {

// Runs both on the CPU. `source` is the model as it was read, and an empty `text` stands for the built-in
// one.
CheckResult check_export(const Draft& source, const Path& exported, const std::string& text);

}  // namespace ingot
