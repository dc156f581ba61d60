#pragma once

#include "compiler/draft.h"
#include "compiler/export.h"
#include "text/token.h"

namespace ingot {

// Runs both on the CPU. `source` is the model as it was read. Without a `text`, it makes up some ids.
CheckResult check_export(const Draft& source, const Path& exported,
                         const std::optional<std::vector<Token>>& text);

}  // namespace ingot
