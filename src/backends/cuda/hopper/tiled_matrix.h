#pragma once

#include "backends/cuda/hopper/launcher.h"
#include "backends/cuda/hopper/shapes.h"
#include "backends/gpu/specialist.h"

namespace ingot::gpu::hopper {

// The tiles that hold a matrix's codes, if there are any. Their scales and offsets are f16, and for all
// formats but plain integers rounded to that. They may be larger than the matrix by a share.
const TileFormat* tiles_for(const Packing& packing, double most_growth);

// A matrix in the order of kernels/tiles.cuh.
class TiledMatrix : public SpecialMatrix {
 public:
  TiledMatrix(Launcher& launcher, const Packing& packing, const TileFormat& format);

  const TileFormat& format() const { return format_; }
  // `features` are those of one expert, or else all.
  Weights weights(int64_t features) const;

  void take(Planner& planner, const Part& part, Region spare) override;
  void multiply(Planner& planner, const gpu::Product& product) const override;
  int64_t expert_tile_rows(int64_t rows) const override;
  void embed(Planner& planner, const Step& step) const;

 private:
  Region tiles(int64_t first_row) const {
    return {buffer_.get(), first_row / kStripRows * slabs_ * format_.bytes()};
  }
  Region factors(int64_t first_row) const { return tiles(padded_rows_).part(first_row * kElementBytes, 0); }
  Region longest_row() const { return factors(padded_rows_).part(0, kElementBytes); }

  Launcher& launcher_;
  const TileFormat& format_;
  int64_t padded_rows_, slabs_;
  std::unique_ptr<Buffer> buffer_;
};

// Null if the operand is another kind of matrix.
inline const TiledMatrix* tiled(const Tensor& tensor) {
  return dynamic_cast<const TiledMatrix*>(tensor.matrix);
}

}  // namespace ingot::gpu::hopper
