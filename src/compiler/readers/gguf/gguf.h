// llama.cpp's file format.
#pragma once

#include "compiler/readers/checkpoint.h"

namespace ingot {

// The file's contents, under its own names. Shapes are in PyTorch's order.
struct GgufFile {
  Config metadata;
  Tensors tensors;
};

GgufFile read_gguf_file(const Path& path);
// As much of the metadata as the start of a file holds. Refuses a type of tensor that Ingot does not read.
Config read_gguf_start(const Path& path);

Config translate_gguf_config(const GgufFile& file);
// The generation_config.json that general.sampling amounts to.
Config translate_gguf_sampling(const Config& metadata);

// The tokenizer, if it is of a known kind, with the chat template and the stop tokens.
TextSettings read_gguf_text(const Config& metadata);

// `path` may be any part of a file in parts.
Checkpoint open_gguf(const Path& path);
// Refuses what open_gguf() would, as far as the start of a file tells.
void check_gguf_start(const Path& path);

}  // namespace ingot
