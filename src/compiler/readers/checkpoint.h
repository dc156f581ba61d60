// Every reader presents its checkpoint as transformers would: the same tensor names, row order and settings.
#pragma once

#include "compiler/readers/stored_tensor.h"
#include "compiler/readers/text_settings.h"

namespace ingot {

struct Checkpoint {
  Path path;
  Config config;
  Tensors tensors;
  TextSettings text;
};

// `path` is a folder, a safetensors file or index beside its config.json, or a GGUF or NeMo file.
// `tokenizer`, unless it is empty, is a tokenizer.json that replaces the checkpoint's own.
Checkpoint open_checkpoint(const Path& path, const Path& tokenizer = {});

// The files that open_checkpoint() would read, found without reading them.
std::vector<Path> checkpoint_files(const Path& path, const Path& tokenizer = {});

// The tokenizer alone: `path` is a checkpoint of any architecture, or a tokenizer.json.
Tokenizer open_tokenizer(const Path& path);

}  // namespace ingot
