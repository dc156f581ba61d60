#pragma once

#include "compiler/draft.h"
#include "compiler/export.h"
#include "compiler/readers/checkpoint.h"

namespace ingot {

// If the checkpoint has a vision tower and its image processor, adds what artifact/image_task.h describes to
// a language model that has been through the passes. That model itself stays as it is.
void add_vision(const Checkpoint& checkpoint, const ExportOptions& options, Draft& draft, Json& task);

}  // namespace ingot
