#pragma once

#include <optional>

#include "base/file.h"
#include "quant/format.h"

namespace ingot {

struct ExportOptions {
  std::optional<Format> format;  // of the matrices; without one, each keeps the checkpoint's
  Layout layout = Layout::kPanels;
  Path tokenizer;  // a tokenizer.json to use in place of the checkpoint's
};

// Casts a checkpoint (see open_checkpoint) into an .ingot file.
void export_model(const Path& source, const Path& output, const ExportOptions& options);

// The export of `source` in the cache folder, which is made unless a current one is there.
Path cached_export(const Path& source, const ExportOptions& options);

}  // namespace ingot
