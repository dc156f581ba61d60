// The kernels' variants, and which to launch for given sizes. The choices were timed on an H200.
#pragma once

#include <vector>

#include "backends/cuda/kernels/attention.cuh"
#include "backends/cuda/kernels/decode_attention.cuh"
#include "backends/cuda/kernels/matmul.cuh"
#include "backends/cuda/kernels/matvec.cuh"
#include "backends/cuda/kernels/norm.cuh"

namespace ingot::cuda {

inline constexpr int kMostMatvecTokens = 8;

constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }

// Every kernel may start before the one before it has ended.
template <typename Parameters>
struct Launch {
  void (*kernel)(Parameters);
  int threads = 0;
  size_t shared_bytes = 0;
  dim3 grid;
};

struct ProductVariant {
  int bits;
  int tokens, strips, stage_slabs;  // of a tile
  int unit_blocks;
  int sharing_slabs;  // what handing partial sums over costs
  Launch<Product> launch;

  bool is_matvec() const { return tokens <= kMostMatvecTokens; }
};

template <typename Tile>
inline constexpr int kBits = std::is_same_v<Tile, Int4Tile> ? 4 : 16;

template <typename Tile, int... kShape>
constexpr ProductVariant matvec_variant() {
  using T = MatvecTiling<Tile, kShape...>;
  return {kBits<Tile>, T::kTokens, T::kStrips, 1, 2, 0, {matvec<T>, T::kThreads, sizeof(typename T::Shared)}};
}

template <typename Tile, int... kShape>
constexpr ProductVariant matmul_variant(int sharing_slabs) {
  using T = MatmulTiling<Tile, kShape...>;
  return {kBits<Tile>,
          T::kTokens,
          T::kStrips,
          T::kStageSlabs,
          T::kUnitBlocks,
          sharing_slabs,
          {matmul<T>, T::kThreads, sizeof(typename T::Shared)}};
}

// In the order of their tokens.
inline constexpr ProductVariant kProductVariants[] = {
    matvec_variant<Int4Tile, 1, 8, 1, 4>(),     matvec_variant<Int4Tile, 2, 8, 2, 2>(),
    matvec_variant<Int4Tile, 4, 8, 2, 1>(),     matvec_variant<Int4Tile, 8, 8, 2, 1>(),
    matmul_variant<Int4Tile, 16, 1, 4, 4>(0),   matmul_variant<Int4Tile, 32, 1, 2, 4>(2),
    matmul_variant<Int4Tile, 64, 2, 2, 2>(6),   matmul_variant<Int4Tile, 128, 2, 2, 1>(10),
    matmul_variant<Int4Tile, 128, 3, 1, 1>(12), matmul_variant<Int4Tile, 256, 2, 1, 1>(14),
    matvec_variant<Bf16Tile, 1, 8, 1, 1>(),     matvec_variant<Bf16Tile, 8, 8, 1, 1>(),
    matmul_variant<Bf16Tile, 16, 1, 2, 2>(2),   matmul_variant<Bf16Tile, 64, 2, 1, 2>(6),
    matmul_variant<Bf16Tile, 128, 2, 1, 1>(16), matmul_variant<Bf16Tile, 128, 3, 1, 1>(16),
    matmul_variant<Bf16Tile, 256, 2, 1, 1>(16),
};

inline Schedule schedule_for(const ProductVariant& variant, const Product& p, int units) {
  const int tiles = ceil_div(p.strips, variant.strips) * ceil_div(p.tokens, variant.tokens);
  return schedule_for(tiles, p.slabs / variant.stage_slabs, units * variant.unit_blocks,
                      variant.sharing_slabs / variant.stage_slabs);
}

// Few tokens take the narrowest tile that holds them. Many are bound by arithmetic, and take the tile that
// keeps the most units busy with the least padding.
inline const ProductVariant& choose_product(int bits, const Product& p, int units) {
  constexpr int kWideTokens = 128;
  const ProductVariant* best = nullptr;
  double least = INFINITY;
  for (const ProductVariant& variant : kProductVariants) {
    if (variant.bits != bits || p.slabs % variant.stage_slabs != 0) continue;
    if (variant.tokens < kWideTokens) {
      if (p.tokens <= variant.tokens) return variant;
      continue;
    }
    const Schedule schedule = schedule_for(variant, p, units);
    const int slabs =
        (schedule.longest_steps() * variant.stage_slabs) + (schedule.sharers > 0 ? variant.sharing_slabs : 0);
    // Decoding a weight costs about as much as multiplying it by a dozen tokens.
    const double cost = static_cast<double>(slabs) * variant.strips * (variant.tokens + 12);
    if (cost < least) least = cost, best = &variant;
  }
  return *best;
}

// Fills in the product's schedule.
inline Launch<Product> plan_product(const ProductVariant& variant, Product& p, int units) {
  Launch<Product> launch = variant.launch;
  if (variant.is_matvec()) {
    const int rounds = ceil_div(p.strips, variant.strips);
    launch.grid = ceil_div(rounds, ceil_div(rounds, units * variant.unit_blocks));
  } else {
    p.schedule = schedule_for(variant, p, units);
    launch.grid = p.schedule.blocks;
  }
  return launch;
}

inline Launch<NormedInput> plan_norm(const NormedInput& p, int tokens) {
  return {p.columns <= 4096 ? normed_input<4> : normed_input<16>, kNormThreads, 0, dim3(tokens)};
}

struct BatchSizes {
  int sequences;
  int rows;
  int longest_run;
  int longest_context;
};

// Splits fill a device that has too few blocks, at the cost of a further kernel.
inline int choose_splits(int blocks, int keys, int units) {
  constexpr int kFewestKeys = 1024, kFewestSplitKeys = 256;
  return keys < kFewestKeys ? 1
                            : std::clamp(std::min(units / blocks, keys / kFewestSplitKeys), 1, kMostSplits);
}

// Fills in the number of splits.
template <typename Many, typename Few, typename Prompt>
std::vector<Launch<Attention>> plan_attention(Attention& p, const BatchSizes& batch, int units) {
  const int group = p.heads / p.kv_heads;
  const bool decodes = batch.longest_run == 1 && group <= kMostSharingHeads;
  const int tiles = decodes ? 1 : ceil_div(batch.longest_run * group, Prompt::kRows);
  const int blocks = p.kv_heads * batch.sequences * tiles;
  p.splits = choose_splits(blocks, std::min(batch.longest_context, p.window), units);
  const dim3 grid(p.kv_heads * p.splits, batch.sequences, tiles);
  std::vector<Launch<Attention>> launches;
  if (!decodes) {
    launches.push_back({append<Prompt::kHead>, kAppendThreads, 0, dim3(batch.longest_run, batch.sequences)});
    launches.push_back({attention<Prompt>, Prompt::kThreads, sizeof(typename Prompt::Shared), grid});
  } else if (blocks > 4 * units) {
    launches.push_back({decode_attention<Many>, Many::kThreads, sizeof(typename Many::Shared), grid});
  } else {
    launches.push_back({decode_attention<Few>, Few::kThreads, sizeof(typename Few::Shared), grid});
  }
  if (p.splits > 1)
    launches.push_back({merge_splits<Prompt::kHead>, Prompt::kHead / 2, 0, dim3(p.heads, batch.rows)});
  return launches;
}

// Heads have 64 or 128 features.
inline std::vector<Launch<Attention>> plan_attention(int head_size, Attention& p, const BatchSizes& batch,
                                                     int units) {
  if (head_size == 64)
    return plan_attention<DecodeTiling<64, 2, 4>, DecodeTiling<64, 8, 2>, AttentionTiling<64, 1, 64, 4, 3>>(
        p, batch, units);
  return plan_attention<DecodeTiling<128, 2, 2>, DecodeTiling<128, 6, 2>, AttentionTiling<128, 2, 128, 2, 1>>(
      p, batch, units);
}

}  // namespace ingot::cuda
