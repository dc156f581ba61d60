#pragma once

#include <optional>
#include <vector>

#include "base/file.h"
#include "quant/format.h"
#include "text/token.h"

namespace ingot {

struct ExportOptions {
  std::optional<Format> format;  // of the matrices; without one, each keeps the checkpoint's
  bool uniform = false;          // every linear layer gets exactly `format`, and none gets more bits
  std::optional<Format> embedding_format;  // of embeddings, and of a head that is tied to one
  std::optional<Format> encoder_format;    // in place of `format`, for a speech model's encoder
  Layout layout = Layout::kPanels;
  Path tokenizer;                  // a tokenizer.json to use in place of the checkpoint's
  Path params;                     // a params.json to use in place of the one beside the weights
  std::optional<Token> bos;        // in place of the checkpoint's, for a prompt that asks for one
  std::vector<Token> stop_tokens;  // beside the checkpoint's
};

// Casts a checkpoint (see open_checkpoint) into an .ingot file.
void export_model(const Path& source, const Path& output, const ExportOptions& options);

// The export of `source` in the cache folder, which is made unless a current one is there.
Path cached_export(const Path& source, const ExportOptions& options);

}  // namespace ingot
