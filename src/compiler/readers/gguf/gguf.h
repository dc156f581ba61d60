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

// The tokenizer, if it is of a known kind, with the chat template and the stop tokens.
TextSettings read_gguf_text(const Config& metadata);

Checkpoint open_gguf(const Path& path);

}  // namespace ingot
