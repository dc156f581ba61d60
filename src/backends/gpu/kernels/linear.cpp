#include "backends/gpu/kernels/linear.h"

#include "backends/gpu/specialist.h"

namespace ingot::gpu {
namespace {

using op::FusedLinear;

// What a compute unit can be counted on to hold at once.
constexpr int kResidentThreads = 1024;

// The shared memory of weights.glsl.
constexpr int kTableBytes = 2 * sizeof(LevelTable);
// The smallest tile of the baseline `matmul`.
constexpr int64_t kMatmulTokens = 32, kMatmulFeatures = 64;

// The units of a row that a lane should ask for at once: up to `most`, in turns of equal length.
int64_t load_depth(const Packing& packing, int lanes, int64_t most) {
  const int unit_bytes = packing.format.bits() < 8 ? packing.format.bits() * kBlock / 8 : 16;
  const int64_t lane_units = ceil_div(packing.row_bytes() / unit_bytes, lanes);
  return ceil_div(lane_units, ceil_div(lane_units, most));
}

// The work groups of one pass that the device holds at once.
int64_t room_for_groups(const Properties& device, int64_t passes, int threads) {
  return std::max<int64_t>(device.compute_units * kResidentThreads / threads / passes, 1);
}

// As many work groups as the device holds at once, or fewer if that lets each take the same number of turns.
int64_t resident_groups(int64_t wanted, int64_t room) { return ceil_div(wanted, ceil_div(wanted, room)); }

bool try_matvec_dot(Planner& planner, const Product& product) {
  const Properties& device = planner.device();
  const Packing& packing = product.part->packing;
  const Tuning& tuning = device.tuning;
  const std::string_view shader = tuning.dot_products == kSignedDots ? "matvec_signed" : "matvec_dot";
  const int lanes = device.subgroup_size;
  // One large work group on each compute unit rounds the input the fewest times.
  // Experts need more and smaller ones, to share the device evenly.
  const int threads =
      planner.threads_up_to(std::min(tuning.dot_threads, product.is_routed() ? 256 : kResidentThreads));
  const int64_t teams = threads / lanes;
  const int block_bytes = packing.format.group < kBlock ? 44 : 40;
  const int64_t fitting = (device.shared_memory - teams * 4 - kTableBytes) /
                          (packing.padded_columns() / kBlock * block_bytes + teams * 4);
  if (!packing.format.has_integer_levels() || !planner.can_use(shader) || lanes < 8 || fitting < 1)
    return false;
  // Passes run side by side, so all but one find the weights in the cache.
  const int64_t passes =
      ceil_div(product.tokens, product.is_routed() ? 1 : std::min<int64_t>(fitting, tuning.dot_tokens));
  const int64_t tokens = ceil_div(product.tokens, passes);
  const int64_t room = room_for_groups(device, passes, threads);
  const int64_t depth = load_depth(packing, lanes, std::max<int64_t>(1, tuning.dot_loads / product.paired()));
  // Short rows leave loads to spare for more outputs, as long as every compute unit still gets work.
  const int64_t team_outputs = std::clamp<int64_t>(
      std::min(tuning.dot_loads / (depth * product.paired()), ceil_div(product.outputs(), room * teams)), 1,
      lanes / tokens);
  Launch launch = product.launch(shader, threads, {tokens, depth, team_outputs, passes > 1});
  const int64_t wanted = ceil_div(product.outputs(), teams * team_outputs);
  launch.groups = {std::min(wanted, room), passes, 1};
  planner.launch(launch);
  return true;
}

bool try_matvec_rows(Planner& planner, const Product& product) {
  constexpr int kThreads = 64;
  if (!planner.can_use("matvec_rows")) return false;
  const int lanes = planner.lanes("matvec_rows");
  const int64_t team_outputs = std::min<int64_t>(planner.tuning().team_rows / product.paired(), lanes);
  const int64_t most_tokens =
      product.is_routed() ? 1 : std::min<int64_t>(planner.tuning().rows_tokens, lanes / team_outputs);
  const int64_t passes = ceil_div(product.tokens, most_tokens);
  Launch launch = product.launch("matvec_rows", std::max(kThreads, lanes),
                                 {ceil_div(product.tokens, passes), team_outputs});
  launch.groups[1] = passes;
  planner.launch_over(ceil_div(product.outputs(), team_outputs) * lanes, launch);
  return true;
}

void matvec(Planner& planner, const Product& product) {
  const int64_t passes = ceil_div(product.tokens, product.is_routed() ? 1 : planner.tuning().matvec_tokens);
  const int64_t tokens = ceil_div(product.tokens, passes);
  const std::string_view shader =
      tokens <= planner.lanes("matvec_subgroups") ? planner.with_subgroups("matvec") : "matvec";
  const int lanes = planner.lanes(shader);
  const Packing& packing = product.part->packing;
  const int threads = shader == "matvec" ? kBaselineThreads : planner.threads_up_to(256);
  const int64_t depth = load_depth(packing, lanes, packing.format.is_quantized() ? 1 : 8 / product.paired());
  Launch launch = product.launch(shader, threads, {tokens, depth, passes > 1 && !product.is_routed()});
  launch.groups[0] = resident_groups(ceil_div(product.outputs(), threads / lanes),
                                     room_for_groups(planner.device(), passes, threads));
  launch.groups[1] = passes;
  planner.launch(launch);
}

// Too few tiles leave compute units idle; splitting the columns makes more, at the cost of a second pass.
void launch_in_splits(Planner& planner, const Product& product, int64_t splits,
                      const std::function<Launch(const Product&)>& describe) {
  const int64_t features = product.part->packing.rows;
  Product partial = product;
  if (splits > 1) {
    partial = {.part = product.part,
               .tokens = product.tokens,
               .y_width = features,
               .splits = splits,
               .x = product.x,
               .row_factors = product.row_factors,
               .y = planner.scratch(splits * product.tokens * features * kElementBytes),
               .image = product.image};
  }
  Launch launch = describe(partial);
  launch.groups[2] = splits;
  planner.launch(launch);
  if (splits == 1) return;
  Product sum = product;
  sum.x = partial.y;
  sum.splits = splits;
  planner.launch_over(product.tokens * product.outputs(), sum.launch("add_splits", kBaselineThreads));
}

// The largest tile that still fills the device, since it reads shared memory the least.
void matmul(Planner& planner, const Product& product) {
  constexpr int64_t kShortestSplit = 128, kMostSplits = 16, kRowBytes = 160;
  const Properties& device = planner.device();
  const int64_t wanted = int64_t{device.compute_units} * 2;
  const int64_t most_splits =
      product.is_routed()
          ? 1
          : std::clamp<int64_t>(product.part->packing.columns / kShortestSplit, 1, kMostSplits);
  int64_t tokens = int64_t{8} * device.tuning.matmul_down,
          features = int64_t{16} * device.tuning.matmul_across;
  const auto tiles = [&] {
    return ceil_div(product.tokens, tokens) * ceil_div(product.features(), features);
  };
  const auto is_too_large = [&] {
    return product.is_routed() || tiles() * std::min<int64_t>(most_splits, 4) < wanted ||
           (tokens + features) * kRowBytes > device.shared_memory;
  };
  if (is_too_large() ||
      round_up(product.features(), features) * 4 > round_up(product.features(), kMatmulFeatures) * 5)
    features = std::min(features, kMatmulFeatures);
  if (is_too_large() || product.tokens <= kMatmulTokens) tokens = kMatmulTokens;
  launch_in_splits(
      planner, product, std::clamp<int64_t>(wanted * 3 / 2 / tiles(), 1, most_splits),
      [&](const Product& partial) {
        Launch launch =
            partial.launch("matmul", kBaselineThreads, {tokens / 8, features / 16, product.channels()});
        launch.groups = {ceil_div(product.features(), features), ceil_div(product.tokens, tokens), 1};
        return launch;
      });
}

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
  const bool ragged = product.tokens % tiling.tokens(device) != 0 ||
                      packing.rows % tiling.features(device) != 0 ||
                      product.features() % tiling.features(device) != 0 || product.y_width % 4 != 0;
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

// Replaces the input and its norm with their f16 form. An image stays one, unless its pixels are no whole
// words of halves, as a photograph's are not.
void convert_to_half(Planner& planner, Product& product) {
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
  product.x = planner.scratch(rows * columns * 2);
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
  Launch launch = input.launch("to_half", planner.threads_up_to(threads), {input.channels(), are_tiny});
  std::ranges::copy(weight_constants(packing), launch.constants.begin());
  launch.label = std::to_string(columns);
  launch.writes.push_back(product.x);
  planner.launch_over(are_tiny ? rows : rows * launch.threads, launch);
}

// Whoever keeps weights in f32 wants f32 arithmetic, which matrix units do not have.
bool suits_matrix_units(const Planner& planner, const Matrix& matrix) {
  const Format& format = matrix.packing().format;
  const bool as_halves =
      format.encoding != Encoding::kF32 && matrix.range.fits_f16() && planner.can_use("matmul_matrix");
  return (as_halves || takes_bfloat(planner, matrix.packing())) && planner.can_use("to_half");
}

}  // namespace

Launch Product::launch(std::string_view shader, int threads,
                       std::initializer_list<Word> more_constants) const {
  const Packing& packing = part->packing;
  const auto given = [](const Region& region) { return region.buffer != nullptr; };
  std::vector<Word> constants = weight_constants(packing);
  constants.insert(constants.end(),
                   {given(gain), given(gain) && options.norm.centred, given(shift), given(bias),
                    static_cast<int>(options.activation) + 256 * static_cast<int>(after), options.gated,
                    given(residual), routing.expert_rows, routing.source_rows > 0, routing.source_routes});
  constants.insert(constants.end(), more_constants);
  std::vector<Word> parameters = {tokens, first_row,     packing.rows,     y_width, options.norm.epsilon,
                                  splits, routing.tiles, routing.tile_rows};
  if (image != nullptr) std::ranges::copy(image->parameters(), std::back_inserter(parameters));
  return {.shader = shader,
          .label = str("{}{}x{} {}", is_routed() ? "experts " : "", features(), packing.columns,
                       packing.format.name()),
          .threads = threads,
          .constants = constants,
          .parameters = parameters,
          .reads = {part->codes(), part->scales(), part->offsets(), x, row_factors, bias, residual, gain,
                    shift, routing.table},
          .writes = {y}};
}

int64_t expert_tile_rows(const Planner& planner, const Matrix& matrix, int64_t rows) {
  if (const auto* special = dynamic_cast<const SpecialMatrix*>(&matrix))
    return special->expert_tile_rows(rows);
  if (!suits_matrix_units(planner, matrix)) return kMatmulTokens;
  // Experts get very unequal shares, so the largest tile pays only where nearly all fill several.
  const int size = planner.device().matrix_size;
  const int64_t wanted = rows >= 16 * size ? rows : std::min<int64_t>(rows, 4 * size);
  return choose_tiling(planner.device(), matrix.packing(), wanted).tokens(planner.device());
}

void multiply(Planner& planner, const Matrix& matrix, Product product) {
  if (const auto* special = dynamic_cast<const SpecialMatrix*>(&matrix))
    return special->multiply(planner, product);
  const bool few = product.is_routed() ? product.routing.tile_rows == 1 : product.tokens <= kMostVectorTokens;
  const bool on_matrix_units = !few && suits_matrix_units(planner, matrix);
  product.part = matrix.parts.data();
  if (on_matrix_units) {
    convert_to_half(planner, product);
  } else if (!few && product.gain.buffer != nullptr) {
    const Shape row{matrix.packing().columns};
    const Tensor x{{product.tokens, row[0]}, product.x};
    product.x = planner.scratch(x.elements() * kElementBytes);
    launch_norm(planner, product.options.norm, x, {row, product.gain}, {row, product.shift}, product.x);
    product.gain = product.shift = {};
  }
  for (const Matrix::Part& part : matrix.parts) {
    product.part = &part;
    product.first_row = part.first_row;
    if (on_matrix_units) {
      matmul_matrix(planner, product, matrix.range.lift());
    } else if (!few) {
      matmul(planner, product);
    } else if (!try_matvec_dot(planner, product) && !try_matvec_rows(planner, product)) {
      matvec(planner, product);
    }
  }
}

Product product_of(const Step& step, const FusedLinear& options) {
  return {.options = options,
          .tokens = step.outputs[0].rows(),
          .y_width = step.outputs[0].width(),
          .x = step.inputs[FusedLinear::kX].region,
          .bias = step.inputs[FusedLinear::kBias].region,
          .residual = step.inputs[FusedLinear::kResidual].region,
          .gain = step.inputs[FusedLinear::kGain].region,
          .shift = step.inputs[FusedLinear::kShift].region,
          .y = step.outputs[0].region};
}

void fused_linear(Planner& planner, const Step& step, const Plan& /*plan*/) {
  multiply(planner, matrix_of(step.inputs[FusedLinear::kMatrix]), product_of(step));
}

void embed(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& y = step.outputs[0];
  const Matrix& matrix = matrix_of(step.inputs[1]);
  for (const Matrix::Part& part : matrix.parts) {
    planner.launch_over(y.rows() * ceil_div(y.width(), 4),
                        {.shader = "embed",
                         .constants = weight_constants(part.packing),
                         .parameters = {y.rows(), part.first_row, part.packing.rows, matrix.packing().rows},
                         .reads = {part.codes(), part.scales(), part.offsets(), step.inputs[0].region},
                         .writes = {y.region}});
  }
}

}  // namespace ingot::gpu
