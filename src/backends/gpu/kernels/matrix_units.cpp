#include "backends/gpu/kernels/matrix_units.h"

namespace ingot::gpu {
namespace {

// A work group of matmul_matrix reads all its rows of the input, even those after the last token.
constexpr int64_t kMostGroupTokens = 128;

// How matmul_matrix cuts its work. The names are the shader's.
struct Tiling {
  int teams_down, teams_across, down, across, slab;

  int64_t tokens(const Properties& device) const { return int64_t{teams_down} * down * device.matrix_size; }
  int64_t features(const Properties& device) const {
    return int64_t{teams_across} * across * device.tile_across();
  }
  int64_t shared_bytes(const Properties& device) const {
    return (tokens(device) + features(device)) * (2 * slab + 16 + 4) +
           int64_t{teams_down} * teams_across * device.matrix_size * device.tile_across() * 4 + kTableBytes;
  }
};

Tiling choose_tiling(const Properties& device, const Packing& packing, int64_t tokens) {
  const Tuning& most = device.tuning;
  if (device.is_software()) return {2, 2, 1, 2, 32};  // large tiles take it half a minute to compile
  // The more tiles a team has, the fewer reads of shared memory they need.
  Tiling tiling{2, 2, most.matrix_down, most.matrix_across, most.matrix_slab};
  if (const int64_t down = ceil_div(tokens, device.matrix_size); down <= most.matrix_down)
    tiling = {1, 4, static_cast<int>(std::bit_ceil<unsigned>(down)), 2, most.matrix_slab};
  if (packing.padded_columns() % tiling.slab != 0 || tiling.shared_bytes(device) > device.shared_memory)
    tiling.slab = 32;
  if (tiling.shared_bytes(device) > device.shared_memory) tiling = {2, 2, 2, 2, 32};
  return tiling;
}

// A convolution has few features, or too few tiles and columns to fill the device with large ones.
Tiling tiling_for(const Properties& device, const Product& product) {
  const Packing& packing = product.part->packing;
  Tiling tiling =
      choose_tiling(device, packing, product.is_routed() ? product.routing.tile_rows : product.tokens);
  if (product.is_routed() || tiling.teams_down == 1 || tiling.down < 4 ||
      (packing.format.is_quantized() && product.image == nullptr))
    return tiling;
  const auto groups = [&] {
    return ceil_div(product.tokens, tiling.tokens(device)) * ceil_div(packing.rows, tiling.features(device));
  };
  const auto is_short = [&] {
    return groups() * std::max<int64_t>(packing.columns / 2048, 1) < device.compute_units;
  };
  const int64_t origin_bytes = product.image != nullptr ? tiling.tokens(device) * 16 : 0;
  if (packing.rows <= tiling.features(device) / 2 || is_short() ||
      tiling.shared_bytes(device) + origin_bytes > device.shared_memory)
    tiling.across = 2;
  if (is_short()) tiling.down = 2;
  return tiling;
}

bool takes_bfloat(const Planner& planner, const Packing& packing) {
  return packing.format.encoding == Encoding::kBF16 && planner.can_use("matmul_bfloat");
}

void matmul_matrix(Planner& planner, const Product& product, int lift) {
  const Properties& device = planner.device();
  const Packing& packing = product.part->packing;
  const Tiling tiling = tiling_for(device, product);
  const bool is_bfloat = takes_bfloat(planner, packing);
  const int64_t groups_down = ceil_div(product.tokens, tiling.tokens(device));
  const int64_t groups_across = ceil_div(product.features(), tiling.features(device));

  constexpr int64_t kShortestSplit = 512;
  const int64_t splits =
      product.is_routed()
          ? 1
          : std::max<int64_t>(1, std::min(device.compute_units * 2 / (groups_down * groups_across),
                                          packing.columns / kShortestSplit));
  const int ragged =
      packing.rows % tiling.features(device) != 0 || product.features() % tiling.features(device) != 0
          ? 2
          : product.tokens % tiling.tokens(device) != 0 || product.y_width % 4 != 0;
  launch_in_splits(planner, product, splits, [&](const Product& partial) {
    Launch launch = partial.launch(is_bfloat ? "matmul_bfloat" : "matmul_matrix",
                                   tiling.teams_down * tiling.teams_across * device.subgroup_size,
                                   {device.matrix_size, tiling.teams_across, tiling.down, tiling.across,
                                    tiling.slab, device.is_software(), ragged, is_bfloat ? 0 : lift,
                                    product.channels(), device.tile_across(), device.tile_depth()});
    launch.groups = {groups_down, groups_across, 1};
    return launch;
  });
}

// The columns that a team of matmul_direct takes at a time. Two such slabs must fit its registers.
int64_t direct_slab(const Packing& packing) { return packing.format.bits() >= 8 ? 64 : 128; }

void matmul_direct(Planner& planner, const Product& product, int lift) {
  const Properties& device = planner.device();
  const int64_t tokens = product.is_routed() ? product.routing.tile_rows : product.tokens;
  const int64_t tiles_needed = ceil_div(tokens, device.tile_across());
  const int64_t token_tiles =
      tiles_needed <= 2 ? 1 : std::min<int64_t>(tiles_needed, device.is_software() ? 2 : 4);
  const int64_t token_groups = ceil_div(product.tokens, token_tiles * device.tile_across());
  const auto feature_groups = [&](int64_t tiles) {
    return ceil_div(product.features(), tiles * device.matrix_size);
  };
  // Each group reads all the inputs, so they are as few as still fill the device.
  int64_t feature_tiles = device.is_software() ? 1 : 2;
  while (feature_tiles > 1 && 4 * token_groups * feature_groups(feature_tiles) < 3 * device.compute_units)
    feature_tiles /= 2;
  const int64_t groups = token_groups * feature_groups(feature_tiles);
  // As many teams as the registers of all compute units hold at once.
  const int64_t unit_teams = token_tiles == 1 ? 16 : 8;
  const int64_t slab = direct_slab(product.part->packing);
  const int64_t most_teams =
      std::min({product.part->packing.padded_columns() / slab, unit_teams,
                int64_t{device.largest_group} / device.subgroup_size,
                (device.shared_memory - 1024) /
                    (device.tile_across() * (feature_tiles * device.matrix_size + 4) * kElementBytes)});
  const auto teams = std::bit_floor<uint64_t>(
      std::clamp<int64_t>(unit_teams * device.compute_units / groups, 1, most_teams));
  Launch launch = product.launch(
      "matmul_direct", static_cast<int>(teams) * device.subgroup_size,
      {device.matrix_size, device.tile_across(), device.tile_depth(), feature_tiles, token_tiles, slab,
       token_tiles == 1 ? 2 : 1, device.tuning.row_lanes, lift, device.platform == Platform::kCuda});
  launch.groups = {token_groups, feature_groups(feature_tiles), 1};
  planner.launch(launch);
}

// Replaces the input and its norm with their f16 form. An image stays one, unless its pixels are no whole
// words of halves, as a photograph's are not.
void convert_to_half(Planner& planner, Product& product, int turns) {
  Packing packing = product.part->packing;
  int64_t rows = product.routing.source_rows > 0 ? product.routing.source_rows : product.tokens;
  const bool stays_image = product.image != nullptr && product.channels() % 8 == 0;
  if (stays_image) {
    packing = {{packing.format.encoding}, packing.layout, packing.rows, product.channels()};
    rows = element_count(product.image->shape) / product.channels();
  }
  const int64_t columns = packing.padded_columns();
  Product input{.options = {.norm = product.options.norm},
                .part = product.part,
                .tokens = rows,
                .x = product.x,
                .gain = product.gain,
                .shift = product.shift,
                .image = stays_image ? nullptr : std::exchange(product.image, nullptr)};
  product.x = planner.scratch(round_up(rows, kMostGroupTokens) * columns * 2);
  product.row_factors = input.y = planner.scratch(rows * kElementBytes);
  product.gain = product.shift = {};
  // Many short rows fill the device even with a single team for each.
  const bool are_short = columns <= 1024 && rows >= 8 * planner.device().compute_units;
  // And an image's pixels are done sooner than a work group for each could be started.
  const bool are_tiny =
      columns <= 64 && rows >= 32 * planner.device().compute_units && input.gain.buffer == nullptr;
  const int threads = are_tiny         ? 64
                      : are_short      ? std::max(planner.lanes("to_half"),
                                                  static_cast<int>(std::bit_ceil<uint64_t>(columns / 16)))
                      : columns > 4096 ? 512
                                       : 256;
  Launch launch =
      input.launch("to_half", planner.threads_up_to(threads), {input.channels(), are_tiny, turns});
  std::ranges::copy(weight_constants(packing), launch.constants.begin());
  launch.label = std::to_string(columns);
  launch.writes.push_back(product.x);
  planner.launch_over(are_tiny ? rows : rows * launch.threads, launch);
}

}  // namespace

bool suits_direct(const Planner& planner, const Matrix& matrix, const Product& product) {
  const int64_t most_tokens = matrix.packing().format.is_quantized() ? 64 : 32;
  const int64_t tokens = product.is_routed() ? product.routing.tile_rows : product.tokens;
  return product.image == nullptr && tokens <= most_tokens && planner.can_use("matmul_direct") &&
         matrix.packing().padded_columns() % direct_slab(matrix.packing()) == 0 &&
         suits_matrix_units(planner, matrix);
}

bool suits_matrix_units(const Planner& planner, const Matrix& matrix) {
  const Format& format = matrix.packing().format;
  const bool as_halves =
      format.encoding != Encoding::kF32 && matrix.range.fits_f16() && planner.can_use("matmul_matrix");
  return (as_halves || takes_bfloat(planner, matrix.packing())) && planner.can_use("to_half");
}

void multiply_on_matrix_units(Planner& planner, const Matrix& matrix, Product product) {
  const Properties& device = planner.device();
  product.part = matrix.parts.data();
  const bool is_direct = suits_direct(planner, matrix, product);
  convert_to_half(planner, product,
                  is_direct ? std::min(device.tuning.row_lanes, device.tile_depth() / 2) : 1);
  for (const Matrix::Part& part : matrix.parts) {
    product.part = &part;
    product.first_row = part.first_row;
    (is_direct ? matmul_direct : matmul_matrix)(planner, product, matrix.range.lift());
  }
}

int64_t tile_rows_on_matrix_units(const Planner& planner, const Matrix& matrix, int64_t rows) {
  // Experts get very unequal shares, so the largest tile pays only where nearly all fill several.
  const int size = planner.device().matrix_size;
  const int64_t wanted = rows >= 16 * size ? rows : std::min<int64_t>(rows, 4 * size);
  return choose_tiling(planner.device(), matrix.packing(), wanted).tokens(planner.device());
}

}  // namespace ingot::gpu
