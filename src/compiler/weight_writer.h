#pragma once

#include "artifact/writer.h"
#include "compiler/draft.h"

namespace ingot {

// Reads, converts and writes every weight, a few megabytes at a time and on all cores.
void write_weights(const Draft& draft, ArtifactWriter& writer, std::string progress_label);

}  // namespace ingot
