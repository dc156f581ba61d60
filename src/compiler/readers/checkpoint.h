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

// `path` is a folder, or a weight file or index of any layout in docs/checkpoints.md. Unless they are empty,
// `tokenizer` (a file or its folder) and `params` (a params.json) replace the checkpoint's own.
Checkpoint open_checkpoint(const Path& path, const Path& tokenizer = {}, const Path& params = {});

// The files that open_checkpoint() might read, found without reading them.
std::vector<Path> checkpoint_files(const Path& path, const Path& tokenizer = {}, const Path& params = {});

// The tokenizer alone: `path` is a tokenizer file, a folder with one, or a checkpoint of any architecture.
Tokenizer open_tokenizer(const Path& path);

}  // namespace ingot
