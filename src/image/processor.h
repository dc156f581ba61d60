// From a picture to what a vision tower takes, as transformers' image processors do it.
#pragma once

#include <array>
#include <span>

#include "base/json.h"
#include "image/image.h"
#include "image/resize.h"

namespace ingot::image {

// The tiles that one picture becomes. The tower sees each on its own.
struct Tiling {
  std::vector<Size> steps;  // the sizes that the picture is given in turn
  // If positive, the last is cut into so many tiles, which the whole picture follows as one more.
  int64_t rows = 0;
  int64_t columns = 0;
  Size tile;

  int64_t tiles() const { return rows * columns + 1; }
};

struct Processor {
  enum class Fit : uint8_t {
    kSquare,  // one tile of `side`, whatever the picture's shape
    kTiles,   // a longer side of `longest`, cut into tiles of `side` if it `splits`
    kArea,    // one tile of about the picture's own size, from `least_area` to `most_area` pixels
  };

  static Processor from_json(const Json& settings);
  Json to_json() const;

  // With `coarse`, one small tile.
  Tiling tiling(Size picture, bool coarse) const;
  std::vector<Pixels> cut(const Image& picture, const Tiling& tiling) const;

  // Of a tile, in patches and in tokens.
  Size patches_of(Size tile) const { return {tile.width / patch, tile.height / patch}; }
  Size tokens_of(Size tile) const { return {tile.width / patch / merge, tile.height / patch / merge}; }
  // The column and the row of a patch. Those of one token lie together, so that they are simple to merge.
  std::array<int64_t, 2> place_of(int64_t index, Size patches) const;
  // [patch][y][x] for tiles of one size. A pixel is the number 0xBBGGRR, which a float holds exactly.
  void write_patches(std::span<const Pixels> tiles, float* to) const;

  Fit fit = Fit::kSquare;
  int64_t side = 1;
  int64_t longest = 1;
  bool splits = false;
  int64_t least_area = 1;
  int64_t most_area = 1;
  Filter filter = Filter::kBilinear;
  // A byte b of a channel becomes b * scale + shift.
  std::array<double, kChannels> scale{};
  std::array<double, kChannels> shift{};
  int64_t patch = 1;   // the side of a patch, in pixels
  int64_t merge = 1;   // the side of a token, in patches
  int64_t frames = 1;  // a tower that was made for video too takes so many copies
};

}  // namespace ingot::image
