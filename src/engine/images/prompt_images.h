#pragma once

#include "engine/images/image_encoder.h"

namespace ingot {

// The further arguments of a step whose rows include those of images.
struct ImageInputs {
  std::vector<Argument> arguments() const;

  std::vector<float> embeddings;
  std::vector<float> ahead;
  std::vector<int32_t> places;
};

// The pictures of one prompt, as it is read.
class PromptImages {
 public:
  // The prompt outlives it.
  explicit PromptImages(const Prompt& prompt)
      : pictures_(prompt.pictures), tiles_(prompt.tiles), encoded_(pictures_.size()) {}

  // Asks for those that reading from `start` on will meet. Both throw a picture's error.
  void want(ImageEncoder& encoder, const Claim& claim, int64_t start);
  // It asks for one at a time, so that requests take turns.
  void catch_up(const Claim& claim);
  bool is_waiting() const { return awaited_ < wanted_end_; }

  // At least `rows` from `start` on, and more if a tile that must be read at once would be cut.
  int64_t whole_rows(int64_t start, int64_t rows) const;
  bool lies_in(int64_t start, int64_t rows) const;
  // What RoPE adds to the position of text. With multimodal RoPE an image takes only its longer side.
  int64_t shift_at(int64_t position) const;
  void append_rows(const Vision& vision, int64_t start, int64_t rows, ImageInputs& inputs) const;

 private:
  // The first that ends after the position, or null.
  const Prompt::Tile* tile_from(int64_t position) const;

  std::span<const Picture> pictures_;
  std::span<const Prompt::Tile> tiles_;
  std::vector<std::shared_ptr<const EncodedPicture>> encoded_;  // for each picture
  ImageEncoder* encoder_ = nullptr;
  size_t awaited_ = 0;
  size_t wanted_end_ = 0;
};

}  // namespace ingot
