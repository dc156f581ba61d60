#include "image/processor.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/numeric.h"
#include "base/parallel.h"

namespace ingot::image {
namespace {

constexpr std::array<std::string_view, 3> kFitNames = {"square", "tiles", "area"};
constexpr int64_t kCoarseArea = int64_t{512} * 512;
constexpr int64_t kLargestResized = 4096;

double real(int64_t size) { return static_cast<double>(size); }

// The shorter side of a picture whose longer one becomes `longer`, with the roundings of Python's own steps.
int64_t shorter_for(Size picture, int64_t longer) {
  const double ratio = real(picture.width) / real(picture.height);
  return static_cast<int64_t>(picture.width >= picture.height ? real(longer) / ratio : real(longer) * ratio);
}

Size shaped_as(Size picture, int64_t longer, int64_t shorter) {
  shorter = std::max<int64_t>(shorter, 1);
  return picture.width >= picture.height ? Size{longer, shorter} : Size{shorter, longer};
}

Tiling in_tiles(const Processor& how, Size picture, bool splits) {
  const Size tile{how.side, how.side};
  Size size = shaped_as(picture, how.longest, round_up(shorter_for(picture, how.longest), 2));
  if (how.longest > kLargestResized)
    size = shaped_as(size, kLargestResized, shorter_for(size, kLargestResized));
  if (!splits) return {.steps = {size, tile}, .tile = tile};
  const int64_t longer = round_up(std::max(size.width, size.height), how.side);
  const Size whole =
      shaped_as(size, longer, round_up(std::max<int64_t>(shorter_for(size, longer), 1), how.side));
  if (whole == tile) return {.steps = {size, tile}, .tile = tile};
  return {{size, whole}, whole.height / how.side, whole.width / how.side, tile};
}

Size within_area(Size picture, int64_t unit, int64_t least, int64_t most) {
  const auto scaled = [&](const auto& units) {
    return Size{static_cast<int64_t>(units(real(picture.width))) * unit,
                static_cast<int64_t>(units(real(picture.height))) * unit};
  };
  const Size near = scaled([&](double side) { return std::nearbyint(side / real(unit)); });
  if (near.area() > most) {
    const double factor = std::sqrt(real(picture.area()) / real(most));
    return scaled([&](double side) { return std::max(std::floor(side / factor / real(unit)), 1.0); });
  }
  if (near.area() >= least) return near;
  const double factor = std::sqrt(real(least) / real(picture.area()));
  return scaled([&](double side) { return std::ceil(side * factor / real(unit)); });
}

Pixels cropped(const Pixels& from, int64_t left, int64_t top, Size size) {
  Pixels part(size);
  for (int64_t y = 0; y < size.height; ++y)
    std::copy_n(from.at(left, top + y), size.width * kChannels, part.at(0, y));
  return part;
}

}  // namespace

Processor Processor::from_json(const Json& settings) {
  const auto number = [&](std::string_view key, int64_t most) {
    const int64_t value = settings[key].as_int(key);
    if (value < 1 || value > most)
      refuse("an image processor's {} must be from 1 to {}, but is {}", key, most, value);
    return value;
  };
  const auto by_channel = [&](std::string_view key) {
    const Json::Array& list = settings[key].as_array(key);
    if (list.size() != kChannels) refuse("an image processor's {} must have a number for each channel", key);
    return std::array{list[0].as_number(key), list[1].as_number(key), list[2].as_number(key)};
  };
  const auto* fit = std::ranges::find(kFitNames, settings["fit"].as_string("fit"));
  if (fit == kFitNames.end()) refuse("the fit {:.40} of an image is unknown", settings["fit"].dump());
  const Processor read{.fit = static_cast<Fit>(fit - kFitNames.begin()),
                       .side = number("side", kLargestResized),
                       .longest = number("longest", kLongestSide),
                       .splits = settings["splits"].as_bool("splits"),
                       .least_area = number("least_area", kMostPixels),
                       .most_area = number("most_area", kMostPixels),
                       .filter = static_cast<Filter>(number("filter", 3)),
                       .scale = by_channel("scale"),
                       .shift = by_channel("shift"),
                       .patch = number("patch", 128),
                       .merge = number("merge", 16),
                       .frames = number("frames", 4)};
  if (read.fit != Fit::kArea && (read.side < read.patch || read.side / read.patch % read.merge != 0))
    refuse("a tile of {} pixels does not hold whole tokens of {} patches of {}", read.side, read.merge,
           read.patch);
  return read;
}

Json Processor::to_json() const {
  return Json::Object{{"fit", kFitNames[static_cast<size_t>(fit)]},
                      {"side", side},
                      {"longest", longest},
                      {"splits", splits},
                      {"least_area", least_area},
                      {"most_area", most_area},
                      {"filter", static_cast<int>(filter)},
                      {"scale", Json::list(scale)},
                      {"shift", Json::list(shift)},
                      {"patch", patch},
                      {"merge", merge},
                      {"frames", frames}};
}

Tiling Processor::tiling(Size picture, bool coarse) const {
  if (fit == Fit::kTiles) return in_tiles(*this, picture, splits && !coarse);
  const int64_t most = coarse ? std::min(most_area, kCoarseArea) : most_area;
  const Size tile = fit == Fit::kSquare
                        ? Size{side, side}
                        : within_area(picture, patch * merge, std::min(least_area, most), most);
  return {.steps = {tile}, .tile = tile};
}

std::vector<Pixels> Processor::cut(const Image& picture, const Tiling& tiling) const {
  Pixels whole = picture.decode();
  for (const Size size : tiling.steps) {
    if (size != whole.size) whole = resize(whole, size, filter);
  }
  std::vector<Pixels> tiles(tiling.tiles());
  parallel_for(tiling.tiles() - 1, 1, [&](int64_t index, int64_t /*end*/) {
    tiles[index] = cropped(whole, index % tiling.columns * side, index / tiling.columns * side, tiling.tile);
  });
  tiles.back() = tiles.size() == 1 ? std::move(whole) : resize(whole, tiling.tile, filter);
  return tiles;
}

std::array<int64_t, 2> Processor::place_of(int64_t index, Size patches) const {
  const int64_t token = index / (merge * merge), across = patches.width / merge;
  return {token % across * merge + index % merge, token / across * merge + index / merge % merge};
}

void Processor::write_patches(std::span<const Pixels> tiles, float* to) const {
  constexpr int64_t kPatchesPerThread = 1024;
  const Size patches = patches_of(tiles[0].size);
  parallel_for(std::ssize(tiles) * patches.area(), kPatchesPerThread, [&](int64_t first, int64_t last) {
    float* next = to + first * patch * patch;
    for (int64_t index = first; index < last; ++index) {
      const auto [column, row] = place_of(index % patches.area(), patches);
      for (int64_t line = 0; line < patch; ++line) {
        const uint8_t* from = tiles[index / patches.area()].at(column * patch, row * patch + line);
        for (int64_t x = 0; x < patch; ++x, from += kChannels)
          *next++ = static_cast<float>(from[0] | from[1] << 8 | from[2] << 16);
      }
    }
  });
}

}  // namespace ingot::image
