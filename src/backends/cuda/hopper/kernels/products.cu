// The kernels that read one format of tile, which INGOT_TILES names by its place in kTileFormats.
#include "backends/cuda/hopper/kernels/lone_row.cuh"
#include "backends/cuda/hopper/kernels/matmul.cuh"
#include "backends/cuda/hopper/kernels/matvec.cuh"
#include "backends/cuda/hopper/kernels/rows.cuh"

namespace ingot::gpu::hopper {

constexpr TileFormat kFormat = kTileFormats[INGOT_TILES];
using Tile = std::conditional_t<kFormat.groups == 0, FloatTile<kFormat.bits>,
                                IntegerTile<kFormat.bits, kFormat.groups, kFormat.offsets>>;
static_assert(sizeof(Tile) == kFormat.bytes() && Tile::kColumns == kFormat.columns());

INGOT_KERNEL(pack, Repacking, kStripRows* kWarp, 1, 0) { pack_strip<Tile>(p); }
INGOT_KERNEL(embed, Embedding, 256, 1, 0) { embed_row<Tile>(p); }

INGOT_KERNEL(lone_row, Product, kMostRowWarps* kWarp, 2, 0) {
  __shared__ float parts[3][kWarp];
  LoneRowBlock<Tile>(p, &shared_memory<uint8_t>(), parts).run();
}

template <int kIndex>
using Wide = MatmulTiling<Tile, matmul_shapes(kFormat)[kIndex]>;
#define INGOT_MATMUL(index)                                                              \
  INGOT_KERNEL(matmul_##index, Product, Wide<index>::kThreads, Wide<index>::kUnitBlocks, \
               sizeof(Wide<index>::Shared)) {                                            \
    matmul<Wide<index>>(p);                                                              \
  }
INGOT_MATMUL(0)
INGOT_MATMUL(1)
INGOT_MATMUL(2)
INGOT_MATMUL(3)
INGOT_MATMUL(4)
INGOT_MATMUL(5)

template <int kIndex>
constexpr bool kExists = matvec_shapes(kFormat)[kIndex].tokens > 0;
template <int kIndex>
using Narrow =
    MatvecTiling<Tile, kFormat.takes_lanes(), matvec_shapes(kFormat)[kExists<kIndex> ? kIndex : 0]>;
#define INGOT_MATVEC(index)                                                                          \
  INGOT_KERNEL(matvec_##index, Product, Narrow<index>::kThreads, 2, sizeof(Narrow<index>::Shared)) { \
    if (kExists<index>) matvec<Narrow<index>>(p);                                                    \
  }
INGOT_MATVEC(0)
INGOT_MATVEC(1)
INGOT_MATVEC(2)
INGOT_MATVEC(3)

}  // namespace ingot::gpu::hopper
