#pragma once

#include <functional>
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
  bool borrows = false;        // the file may leave matrices in the checkpoint, and then needs that
  Path tokenizer;              // a tokenizer.json to use in place of the checkpoint's
  Path params;                 // a params.json to use in place of the one beside the weights
  std::vector<Path> adapters;  // LoRA adapters to apply in turn, in place of any beside the weights
  std::function<Path(const std::string&)> fetch;  // the local path of a hub name, for an adapter's base
  std::optional<Token> bos;        // in place of the checkpoint's, for a prompt that asks for one
  std::vector<Token> stop_tokens;  // beside the checkpoint's
  std::string chat_template;       // its source, in place of the checkpoint's; not for cached_export()
};

// How far a text model's predictions are from its checkpoint's.
struct CheckResult {
  int64_t tokens = 0;
  bool on_text = false;   // or else on seeded ids
  double divergence = 0;  // the mean of KL(checkpoint || file), in nats
  double agreement = 0;   // the share of positions where both favour the same token
};

// Casts a checkpoint (see open_checkpoint) or a torch.export archive into an .ingot file. Given
// `text_to_check`, which is empty for the built-in one, it then measures the result.
std::optional<CheckResult> export_model(const Path& source, const Path& output, const ExportOptions& options,
                                        const std::optional<std::string>& text_to_check = {});

// Refuses a config.json, an adapter_config.json, an mlc-chat-config.json or the start of a GGUF file, if no
// weights could make it into a model that Ingot runs.
void check_description(const Path& file);

// The files that an export of `source` reads.
std::vector<Path> source_files(const Path& source, const ExportOptions& options);

// "SmolLM2-135M" for a folder or file of that name, and for its snapshot in the hub's cache.
std::string model_name(const Path& source);

// The export of `source` in the cache folder, which is made unless a current one is there. Unless its layout
// is Layout::kRows, it borrows what it can.
Path cached_export(const Path& source, const ExportOptions& options);

}  // namespace ingot
