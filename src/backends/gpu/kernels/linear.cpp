#include "backends/gpu/kernels/linear.h"

#include <ranges>

#include "backends/gpu/kernels/matrix_units.h"
#include "backends/gpu/specialist.h"

namespace ingot::gpu {
namespace {

using op::FusedLinear;

// What a compute unit can be counted on to hold at once.
constexpr int kResidentThreads = 1024;

// The smallest tile of the baseline `matmul`.
constexpr int64_t kMatmulTokens = 32, kMatmulFeatures = 64;

// The units of a row that a lane should ask for at once: up to `most`, in turns of equal length.
int64_t load_depth(const Packing& packing, int lanes, int64_t most) {
  const int64_t lane_units = ceil_div(packing.padded_columns() / unit_columns(packing.format), lanes);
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
  // With several tokens, two rows that share each read of the inputs beat two units of one row.
  const int64_t depth =
      load_depth(packing, lanes, tokens > 2 ? 1 : std::max<int64_t>(1, tuning.dot_loads / product.paired()));
  // Short rows leave loads to spare for more outputs, as long as every compute unit still gets work.
  const int64_t team_outputs = std::clamp<int64_t>(
      std::min(tuning.dot_loads / (depth * product.paired()), ceil_div(product.outputs(), room * teams)), 1,
      lanes / tokens);
  const int64_t at_once = tokens * packing.columns <= 32 * threads ? tokens : 1;  // as registers allow
  Launch launch = product.launch(shader, threads, {tokens, depth, team_outputs, passes > 1, at_once});
  const int64_t wanted = ceil_div(product.outputs(), teams * team_outputs);
  launch.groups = {std::min(wanted, room), passes, 1};
  planner.launch(launch);
  return true;
}

bool try_matvec_rows(Planner& planner, const Product& product) {
  constexpr int64_t kTeamsPerUnit = 12;  // fewer cannot keep the memory busy
  if (!planner.can_use("matvec_rows")) return false;
  const Tuning& tuning = planner.tuning();
  const Packing& packing = product.part->packing;
  const int lanes = planner.lanes("matvec_rows");
  int64_t team_outputs = std::min<int64_t>(tuning.team_rows / product.paired(), lanes);
  const int64_t outputs = product.outputs() * (product.is_routed() ? product.tokens : 1);
  while (team_outputs > 1 && outputs < team_outputs * kTeamsPerUnit * planner.device().compute_units)
    team_outputs /= 2;
  const int64_t most_tokens =
      product.is_routed() ? 1 : std::min<int64_t>(tuning.rows_tokens, lanes / team_outputs);
  const int64_t passes = ceil_div(product.tokens, most_tokens);
  const int64_t loads =
      packing.format.is_quantized() ? 1 : tuning.rows_loads / (team_outputs * product.paired());
  Launch launch = product.launch("matvec_rows", std::max(tuning.rows_threads, lanes),
                                 {ceil_div(product.tokens, passes), team_outputs,
                                  load_depth(packing, lanes, std::max<int64_t>(loads, 1))});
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

// Work groups run in waves of `slots`, and a wave that is nearly empty takes as long as a full one.
int64_t quickest_splits(int64_t tiles, int64_t slots, int64_t columns, int64_t most) {
  constexpr int64_t kWaveColumns = 64;  // as long as a wave takes to start, and to store sums and add them up
  constexpr int64_t kMostWaves = 4;     // which bounds the scratch memory for those sums
  most = std::clamp<int64_t>(kMostWaves * slots / tiles, 1, most);
  return std::ranges::min(std::views::iota(int64_t{1}, most + 1), {}, [&](int64_t splits) {
    return ceil_div(tiles * splits, slots) * (columns / splits + kWaveColumns) +
           (splits > 1 ? kWaveColumns : 0);
  });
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
  // The registers of a compute unit hold two groups with the largest tile, or three with a smaller one.
  const int64_t slots = int64_t{device.compute_units} * (tokens * features >= 64 * 128 ? 2 : 3);
  launch_in_splits(
      planner, product, quickest_splits(tiles(), slots, product.part->packing.columns, most_splits),
      [&](const Product& partial) {
        Launch launch =
            partial.launch("matmul", kBaselineThreads, {tokens / 8, features / 16, product.channels()});
        launch.groups = {ceil_div(product.features(), features), ceil_div(product.tokens, tokens), 1};
        return launch;
      });
}

// Whether the kernels for vectors are the faster. matmul_direct takes no longer for a tile of tokens than for
// one.
bool are_few(const Planner& planner, const Matrix& matrix, const Product& product) {
  if (product.is_routed()) return product.routing.tile_rows == 1;
  if (!suits_direct(planner, matrix, product)) return product.tokens <= kMostVectorTokens;
  return product.tokens <= (matrix.packing().format.is_quantized() ? 4 : 2);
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

int64_t expert_tile_rows(const Planner& planner, const Matrix& matrix, int64_t rows) {
  if (const auto* special = dynamic_cast<const SpecialMatrix*>(&matrix))
    return special->expert_tile_rows(rows);
  return suits_matrix_units(planner, matrix) ? tile_rows_on_matrix_units(planner, matrix, rows)
                                             : kMatmulTokens;
}

void multiply(Planner& planner, const Matrix& matrix, Product product) {
  if (const auto* special = dynamic_cast<const SpecialMatrix*>(&matrix))
    return special->multiply(planner, product);
  const bool few = are_few(planner, matrix, product);
  if (!few && suits_matrix_units(planner, matrix)) return multiply_on_matrix_units(planner, matrix, product);
  if (!few && product.gain.buffer != nullptr) {
    const Shape row{matrix.packing().columns};
    const Tensor x{{product.tokens, row[0]}, product.x};
    product.x = planner.scratch(x.elements() * kElementBytes);
    launch_norm(planner, product.options.norm, x, {row, product.gain}, {row, product.shift}, product.x);
    product.gain = product.shift = {};
  }
  for (const Matrix::Part& part : matrix.parts) {
    product.part = &part;
    product.first_row = part.first_row;
    if (!few) {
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
