#pragma once

#include "artifact/writer.h"
#include "compiler/draft.h"

namespace ingot {

// Whole panels of a few megabytes.
int64_t rows_at_once(const TensorSource& source);
// Fills `data` with the rows from `start` on, on all cores. The packing has the source's format.
void read_rows(const TensorSource& source, int64_t start, const Packing& packing, std::byte* data);

// Reads, converts and writes every weight, a few megabytes at a time and on all cores.
void write_weights(const Draft& draft, ArtifactWriter& writer, std::string progress_label);

}  // namespace ingot
