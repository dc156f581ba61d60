// Deals a product's tiles to one resident block for each place on the device. Tiles that would leave a last
// round part empty are shared: their columns are laid end to end and cut evenly (stream-K).
#pragma once

#include <algorithm>
#include <cstdint>

namespace ingot::cuda {

struct Schedule {
  int blocks = 0;
  int tiles = 0;
  int steps = 0;  // of one tile, along the columns
  int shared_tiles = 0;
  int sharers = 0;  // the first blocks

  int longest_steps() const {
    const int shared = sharers > 0 ? (shared_tiles * steps + sharers - 1) / sharers : 0;
    return shared + ((tiles - shared_tiles + blocks - 1) / blocks * steps);
  }

  // Where a sharer starts, in steps of the shared tiles.
  __device__ int share_of(int block) const { return block * (shared_tiles * steps) / sharers; }
};

// `sharing_steps` is what handing partial sums over costs.
inline Schedule schedule_for(int tiles, int steps, int places, int sharing_steps) {
  const int left = tiles % places;
  // Beyond this, adding the shares up takes longer than making them.
  constexpr int kMostSharersOfATile = 8;
  const int sharers = std::min({places, left * kMostSharersOfATile, left * steps});
  if (left == 0 || (left * steps / sharers) + sharing_steps >= steps)
    return {.blocks = std::min(tiles, places), .tiles = tiles, .steps = steps};
  return {tiles > places ? places : sharers, tiles, steps, left, sharers};
}

// The steps of one tile that a block takes.
struct Piece {
  int tile;
  int first;
  int end;
};

// A block's pieces in order. Only the first can begin inside a tile.
class Pieces {
 public:
  __device__ explicit Pieces(const Schedule& schedule)
      : schedule_(schedule), whole_(schedule.shared_tiles + blockIdx.x) {
    if (blockIdx.x >= schedule.sharers) return;
    at_ = schedule.share_of(blockIdx.x);
    end_ = schedule.share_of(blockIdx.x + 1);
  }

  __device__ bool next(Piece& piece) {
    if (at_ < end_) {
      const int first = at_ % schedule_.steps;
      piece = {at_ / schedule_.steps, first, min(schedule_.steps, first + end_ - at_)};
      at_ += piece.end - first;
      return true;
    }
    piece = {whole_, 0, schedule_.steps};
    whole_ += schedule_.blocks;
    return piece.tile < schedule_.tiles;
  }

 private:
  const Schedule& schedule_;
  int whole_;
  int at_ = 0;
  int end_ = 0;
};

}  // namespace ingot::cuda
