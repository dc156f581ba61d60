// What vision towers share: patches with learned positions, and pre-norm blocks in which a tile sees itself.
#pragma once

#include "artifact/image_task.h"
#include "compiler/nn/layers.h"
#include "image/processor.h"

namespace ingot {

struct TowerNames {
  const char *patches, *positions, *layers, *first_norm, *second_norm;
  const char *query, *key, *value;  // one name, if they are stored as one matrix
  const char *mix, *up, *down;
};

struct TowerSizes {
  int64_t layers = 0;
  int64_t width = 0;
  int64_t heads = 0;
  int64_t hidden = 0;
  float epsilon = 1e-6F;
  op::Activation activation = op::Activation::kGeluTanh;
  double rope_theta = 0;  // if the task has turned pairs
};

// One family's tower, while it is being recorded.
struct VisionDraft {
  nn::Scope root;
  const Config& config;      // of the whole model
  const Config& processing;  // the image processor's
  int64_t text_width = 0;
  image::Processor processor;
  ImageTask task;
  std::string token;  // its spelling
};

// Declares the function's inputs, as the processor and the task describe them. Gives [patches, width].
nn::Array vision_blocks(const VisionDraft& vision, const nn::Scope& scope, const TowerNames& names,
                        const TowerSizes& sizes);
// [patches, width] to [tokens, patches of a token * width].
nn::Array merge_patches(const VisionDraft& vision, nn::Array x);

// Reads what all processors have: the filter, and how bytes become numbers.
void read_pixel_settings(const Config& processing, image::Filter filter, image::Processor& processor);

// Each completes the draft, and gives the embeddings.
nn::Array idefics3_vision(VisionDraft& vision);
nn::Array gemma3_vision(VisionDraft& vision);
nn::Array qwen35_vision(VisionDraft& vision);

}  // namespace ingot
