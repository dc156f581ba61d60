// A product has one resident block, or pair of blocks, for each place on the device. Tiles that would leave a
// last round part empty are shared: their columns are laid end to end and cut evenly (stream-K).
#pragma once

#include "backends/cuda/hopper/kernels/prelude.cuh"

namespace ingot::gpu::hopper {

// Where a sharer starts, in steps of the shared tiles.
__device__ inline int share_start(const Schedule& schedule, int place) {
  return place * (schedule.shared_tiles * schedule.steps) / schedule.sharers;
}

__device__ inline int own_place(const Schedule& schedule) {
  return blockIdx.x >> (schedule.place_blocks - 1);
}

// The steps of one tile that a place takes.
struct Piece {
  int tile;
  int first;
  int end;
};

// A place's pieces in order. Only the first can begin inside a tile.
class Pieces {
 public:
  __device__ explicit Pieces(const Schedule& schedule)
      : schedule_(schedule), whole_(schedule.shared_tiles + own_place(schedule)) {
    if (own_place(schedule) >= schedule.sharers) return;
    at_ = share_start(schedule, own_place(schedule));
    end_ = share_start(schedule, own_place(schedule) + 1);
  }

  __device__ bool next(Piece& piece) {
    if (at_ < end_) {
      const int first = at_ % schedule_.steps;
      piece = {at_ / schedule_.steps, first, min(schedule_.steps, first + end_ - at_)};
      at_ += piece.end - first;
      return true;
    }
    piece = {whole_, 0, schedule_.steps};
    whole_ += schedule_.places;
    return piece.tile < schedule_.tiles;
  }

 private:
  const Schedule& schedule_;
  int whole_;
  int at_ = 0;
  int end_ = 0;
};

}  // namespace ingot::gpu::hopper
