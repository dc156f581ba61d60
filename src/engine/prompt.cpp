#include "engine/prompt.h"

#include "artifact/hash.h"
#include "base/gumbel.h"

namespace ingot {
namespace {

void append_hashed_ids(uint64_t hash, int64_t first, int64_t count, std::vector<Token>& tokens) {
  for (int64_t row = first; row < first + count; ++row)
    tokens.push_back(-1 - static_cast<Token>(sampling_key(hash, row) >> 1));
}

}  // namespace

void Prompt::add_clip(std::shared_ptr<const std::vector<float>> samples, int64_t count) {
  const uint64_t hash = hash_of(std::as_bytes(std::span(*samples)));
  clips.push_back({std::ssize(tokens), count, std::move(samples)});
  append_hashed_ids(hash, 0, count, tokens);
}

void Prompt::add_tile() {
  Tile tile{.position = std::ssize(tokens)};
  if (!tiles.empty()) {
    const bool is_whole = tiles.back().number + 1 == pictures[tiles.back().picture].tiling.tiles();
    tile.picture = tiles.back().picture + (is_whole ? 1 : 0);
    tile.number = is_whole ? 0 : tiles.back().number + 1;
  }
  const Picture& picture = pictures.at(tile.picture);
  tile.tokens = picture.tile_tokens;
  tiles.push_back(tile);
  append_hashed_ids(picture.hash, tile.number * tile.tokens.area(), tile.tokens.area(), tokens);
}

}  // namespace ingot
