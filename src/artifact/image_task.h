// What export and the runtime share for a language model that takes images. Beside `forward`, it has:
//
//   encode_image(patches, cells, shares?, positions?) -> embeddings [tokens, width]
//   forward_with_images(tokens, positions, output_rows, embeddings, ahead?, places?) -> logits
//
// `patches` are as image::Processor::write_patches() gives them.
// Only a prompt with images needs these, or the weights and the state that the first has to itself.
#pragma once

#include "artifact/artifact.h"

namespace ingot {

struct ImageTask {
  static constexpr const char* kKey = "images";  // in the task's description
  static constexpr const char* kTower = "encode_image";
  static constexpr const char* kDecoder = "forward_with_images";

  // What a rotary position of the decoder counts within an image.
  enum class Axis : uint8_t { kNone, kRow, kColumn };

  static ImageTask from_json(const Json& description);
  Json to_json() const;

  Json processor;  // of an image::Processor

  // The tower has a learned position for each cell of a square grid. A patch takes its own cell, or if the
  // tower `interpolates`, shares of four.
  int64_t grid = 0;
  bool interpolates = false;
  int64_t turned_pairs = 0;  // by the tower's RoPE: half of them by a patch's row, then half by its column

  bool sees_ahead = false;  // in the decoder, the rows of a tile see each other
  std::vector<Axis> axes;   // for each pair of the decoder's RoPE, if that is multimodal

  // The chat template writes `placeholder` for an image. That becomes a `tile` for each, with {row} and
  // {column} from 1, and then `whole`. In both, the spelling of `token` stands for the embeddings.
  std::string placeholder;
  std::string tile;
  std::string after_row;
  std::string after_tiles;
  std::string whole;
  int64_t token = 0;
  bool needs_parts = false;  // the template drops a message's content unless that is a list
};

// Some of a file's functions, with only the weights and the state that they use.
struct ModulePart {
  Module module;
  std::vector<Bytes> weights;
};

ModulePart vision_tower_of(const Artifact& artifact);
ModulePart without_vision_tower(const Artifact& artifact);

}  // namespace ingot
