#pragma once

#include <memory>
#include <vector>

#include "image/processor.h"
#include "text/token.h"

namespace ingot {

// An image as one model is to see it.
struct Picture {
  std::shared_ptr<const image::Image> image;
  image::Tiling tiling;
  image::Size tile_tokens;
  uint64_t hash = 0;  // of the image and its tiling

  int64_t tokens() const { return tiling.tiles() * tile_tokens.area(); }
};

struct Prompt {
  // Audio, whose embeddings take the place of some tokens. Those tokens have negative ids that depend on the
  // sound, so that prompts with equal ids are equal.
  struct Clip {
    int64_t position = 0;
    int64_t tokens = 0;
    std::shared_ptr<const std::vector<float>> samples;
  };

  // Likewise a tile of a picture, whose ids depend on that.
  struct Tile {
    int64_t position = 0;
    image::Size tokens;
    size_t picture = 0;
    int64_t number = 0;  // within it

    int64_t end() const { return position + tokens.area(); }
  };

  // Appends 16 kHz samples, which take so many tokens.
  void add_clip(std::shared_ptr<const std::vector<float>> samples, int64_t count);
  // Appends the first tile of `pictures` that it lacks.
  void add_tile();

  std::vector<Token> tokens;
  std::vector<Clip> clips;
  std::vector<Picture> pictures;
  std::vector<Tile> tiles;
};

}  // namespace ingot
