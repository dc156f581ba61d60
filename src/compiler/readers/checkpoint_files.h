// Which files make up the checkpoint that a path stands for.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace ingot {

struct CheckpointOptions {
  // Unless they are empty, these replace the checkpoint's own.
  Path tokenizer;              // a file or its folder
  Path params;                 // a params.json
  std::vector<Path> adapters;  // each is a LoRA adapter's folder, or a file in it
  // The local path of a hub name. Without it, an adapter's base must be a folder.
  std::function<Path(const std::string&)> fetch;
};

struct WeightFiles {
  Path weights;                // the weight file, the index of several, or one of Meta's shards
  std::vector<Path> adapters;  // the weights of those that go on top, in turn

  // `path` is a folder, or a weight file or index of any layout in docs/checkpoints.md.
  static WeightFiles find(const Path& path, const CheckpointOptions& options);
};

bool is_nemo(const Path& file);
bool is_gguf(const Path& file);
// By its name or its contents, whether it is a weight file or their index.
bool names_weights(const Path& file);
// Whether it should be read as a state dict.
bool is_pickle(const Path& file);

// consolidated.00.pth and those that follow it, if `file` is one of them.
std::vector<Path> meta_shards(const Path& file);
// For NAME-00002-of-00003.gguf, all three. Otherwise the file alone.
std::vector<Path> gguf_parts(const Path& file);
// The files that hold the tensors. Refuses an index with shards that are missing.
std::vector<Path> shards_in(const Path& weights);
// The name of another set of weights beside these; empty if there is none.
std::string rival_of(const Path& weights);

// The files that open_checkpoint() might read.
std::vector<Path> checkpoint_files(const Path& path, const CheckpointOptions& options = {});

}  // namespace ingot
