// The kernels that exist, and their sizes. NVIDIA's compiler reads this too.
#pragma once

#include <array>

namespace ingot::gpu::hopper {

inline constexpr int kWarp = 32;
inline constexpr int kWarpgroup = 128;
// A matrix is cut into strips of rows, and those into tiles, one for each slab of columns.
inline constexpr int kStripRows = 16;
inline constexpr int kSlab = 64;
inline constexpr int kSlabBytes = 128;  // of one row of activations, keys or values
// What a compute unit has, and what the system keeps of it for each block.
inline constexpr int kUnitSharedBytes = 228 << 10, kSystemSharedBytes = 1 << 10;

struct TileFormat {
  const char* name;  // of its module; CMakeLists.txt lists them too
  int bits;
  int groups;  // with a scale of their own, in one row of a tile; none for floats
  bool offsets;

  constexpr bool is_fp8() const { return bits == 8 && groups == 0; }
  constexpr int columns() const { return is_fp8() ? 2 * kSlab : kSlab; }
  constexpr int bytes() const { return kStripRows * ((columns() * bits / 8) + (groups * (offsets ? 4 : 2))); }
  // Whether `matvec` multiplies the codes as they are, and so takes its input in lanes.
  constexpr bool takes_lanes() const { return bits < 8; }
  // The slabs that a warp of `lone_row` asks for at once: some 4 KiB.
  constexpr int chunk_slabs() const { return bits == 4 ? 8 : groups > 0 ? 4 : 2; }
};

inline constexpr TileFormat kTileFormats[] = {
    {"int4", 4, 2, false}, {"int4_offsets", 4, 2, true}, {"int4_wide", 4, 1, true},
    {"int6", 6, 2, false}, {"int6_narrow", 6, 4, false}, {"int8", 8, 2, false},
    {"f16", 16, 0, false}, {"fp8", 8, 0, false},
};

// Of `matmul` and `matvec`, as timed on an H200.
struct ProductShape {
  int tokens, strips, stage_slabs;
  int unit_blocks = 2;
  int sharing_slabs = 0;  // what handing partial sums over costs
};

constexpr std::array<ProductShape, 6> matmul_shapes(const TileFormat& format) {
  if (format.bits < 8) {
    return {{{16, 4, 4, 4, 0},
             {32, 4, 2, 4, 2},
             {64, 8, 2, 2, 6},
             {128, 8, 1, 1, 10},
             {128, 12, 1, 1, 12},
             {256, 8, 1, 1, 14}}};
  }
  return {{{16, 4, 2, 2, 2},
           {32, 4, 2, 2, 2},
           {64, 8, 1, 2, 6},
           {128, 8, 1, 1, 14},
           {128, 12, 1, 1, 14},
           {256, 8, 1, 1, 14}}};
}

// Those without tokens do not exist.
constexpr std::array<ProductShape, 4> matvec_shapes(const TileFormat& format) {
  if (format.takes_lanes()) return {{{1, 1, format.groups > 2 ? 16 : 32}, {2, 2, 16}, {4, 2, 8}, {8, 2, 8}}};
  if (format.groups > 0) return {{{1, 1, 16}, {4, 2, 8}}};
  return {{{1, 1, 8}, {format.is_fp8() ? 2 : 4, 1, 8}}};
}

// A block of `lone_row` takes at most so many strips, with at most so many warps. Its input is scaled in
// segments of so many columns.
inline constexpr int kMostRounds = 8, kMostRowWarps = 16, kSegment = 512;

// Where the parts of a warp's shared memory lie in `lone_row`.
struct RowMemory {
  int input, factors, sums, barriers, bytes;

  constexpr RowMemory(int ring_bytes, int columns)
      : input(ring_bytes),
        factors(input + (2 * columns)),
        sums(factors + ((columns / kSegment + 2) / 2 * 8)),
        barriers(sums + (kMostRounds * kStripRows * 4)),
        bytes((barriers + 64 + 15) / 16 * 16) {}
};

// A thread of `intake` holds so many columns, in the two forms of that kernel.
inline constexpr int kIntakeColumns[] = {16, 64};

// Of the keys and the values in `delta_step`, and of the convolution that it can take in.
inline constexpr int kDeltaSize = 128, kDeltaTaps = 4;

// The experts among which a warp can choose.
inline constexpr int kMostChoices = 256;

inline constexpr int kHeadSizes[] = {64, 128, 256};
inline constexpr int kMostSplits = 64;
inline constexpr int kMostSharingHeads = 8;  // that one block of `decode` takes

// Of `attend`. A block gives at most 128 features of each head's result.
struct PromptShape {
  int teams, keys, stages, unit_blocks, values;

  constexpr int rows() const { return 64 * teams; }
};

constexpr PromptShape prompt_shape(int head) {
  return head == 64 ? PromptShape{1, 64, 4, 3, 64}
                    : PromptShape{2, head == 128 ? 128 : 64, head / 128 + 1, 1, 128};
}

// For heads of 64 in an encoder, of which so many rows all see each other.
inline constexpr PromptShape kLongShape{2, 128, 3, 1, 64};
inline constexpr int kLeastLongRows = 1024;

}  // namespace ingot::gpu::hopper
