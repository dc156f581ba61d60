// Every reader presents its checkpoint as transformers would: the same tensor names, row order and settings.
#pragma once

#include "compiler/readers/checkpoint_files.h"
#include "compiler/readers/settings/text_settings.h"
#include "compiler/readers/stored_tensor.h"

namespace ingot {

struct Checkpoint {
  Path path;
  Config config;
  Tensors tensors;
  TextSettings text;
  Path adapter;                 // the weights of the last one that has been applied, or empty
  std::set<std::string> spare;  // tensors that the model need not use

  // The file of that name beside the adapter, or else beside the weights, where it need not exist.
  Path beside(std::string_view name) const;
};

// The name of a bias that an adapter gives to a linear layer which has none.
inline constexpr const char* kAdapterBias = "adapter_bias";

// Of one file: safetensors, or a state dict.
Tensors read_tensors(const Path& path);

// `path` is a folder, or a weight file or index of any layout in docs/checkpoints.md.
Checkpoint open_checkpoint(const Path& path, const CheckpointOptions& options = {});

// The tokenizer alone: `path` is a tokenizer file, a folder with one, or a checkpoint of any architecture.
Tokenizer open_tokenizer(const Path& path, const CheckpointOptions& options = {});

}  // namespace ingot
