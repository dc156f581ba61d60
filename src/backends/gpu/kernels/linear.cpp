#include "backends/gpu/kernels/kernels.h"

namespace ingot::gpu {
namespace {

using op::FusedLinear;

// Up to here a product is bound by reading the weights, and a matrix-vector kernel does that best.
constexpr int64_t kMostVectorTokens = 8;

// What a compute unit can be counted on to hold at once.
constexpr int kResidentThreads = 1024;

// The bindings, constants and parameters of linear.glsl.
struct Operands {
  FusedLinear options;
  const Matrix::Part* part = nullptr;
  int64_t tokens = 0;
  int64_t first_output = 0;
  int64_t y_width = 0;
  int64_t splits = 1;
  Region x, row_factors, bias, residual, gain, shift, y;

  int64_t paired() const { return options.gated ? 2 : 1; }
  int64_t outputs() const { return part->packing.rows / paired(); }

  Launch launch(std::string_view shader, int threads, std::initializer_list<Word> more_constants = {}) const {
    const Packing& packing = part->packing;
    const auto given = [](const Region& region) { return region.buffer != nullptr; };
    std::vector<Word> constants = weight_constants(packing);
    constants.insert(constants.end(), {given(gain), given(gain) && options.norm.centred, given(shift),
                                       given(bias), options.activation, options.gated, given(residual)});
    constants.insert(constants.end(), more_constants);
    return {.shader = shader,
            .label = str("{}x{} {}", packing.rows, packing.columns, packing.format.name()),
            .threads = threads,
            .constants = constants,
            .parameters = {tokens, outputs(), first_output, y_width, options.norm.epsilon, splits},
            .reads = {part->codes(), part->scales(), part->offsets(), x, row_factors, bias, residual, gain,
                      shift},
            .writes = {y}};
  }
};

// The units of a row that a lane should ask for at once: up to `most`, in turns of equal length.
int64_t load_depth(const Packing& packing, int lanes, int64_t most) {
  const int64_t lane_units = ceil_div(packing.row_bytes() / 16, lanes);
  return ceil_div(lane_units, ceil_div(lane_units, most));
}

// As many work groups as the device holds at once, or fewer if that lets each take the same number of turns.
int64_t resident_groups(int64_t wanted, int64_t room) { return ceil_div(wanted, ceil_div(wanted, room)); }

bool try_matvec_dot(Planner& planner, const Operands& operands) {
  const Properties& device = planner.device();
  const Packing& packing = operands.part->packing;
  const int lanes = device.subgroup_size;
  // One large work group on each compute unit rounds the input the fewest times.
  const int threads = planner.threads_up_to(kResidentThreads);
  const int64_t teams = threads / lanes;
  const int64_t shared_bytes =
      operands.tokens * (packing.padded_columns() / kBlock * 40 + teams * 4) + teams * 4;
  if (!packing.format.is_integer() || !planner.can_use("matvec_dot") || lanes < 8 ||
      shared_bytes > device.shared_memory) {
    return false;
  }
  constexpr int64_t kLoadsInFlight = 2;  // by each lane; 4 was 3% slower on an H100
  const int64_t room = device.compute_units * kResidentThreads / threads;
  const int64_t depth = load_depth(packing, lanes, std::max<int64_t>(1, kLoadsInFlight / operands.paired()));
  // Short rows leave loads to spare for more outputs, as long as every compute unit still gets work.
  const int64_t team_outputs = std::clamp<int64_t>(
      std::min(kLoadsInFlight / (depth * operands.paired()), ceil_div(operands.outputs(), room * teams)), 1,
      lanes / operands.tokens);
  Launch launch = operands.launch("matvec_dot", threads, {operands.tokens, depth, team_outputs});
  const int64_t wanted = ceil_div(operands.outputs(), teams * team_outputs);
  launch.groups[0] = std::min(wanted, room);
  planner.launch(launch);
  return true;
}

void matvec(Planner& planner, const Operands& operands) {
  const std::string_view shader =
      operands.tokens <= planner.device().subgroup_size ? planner.with_subgroups("matvec") : "matvec";
  const int lanes = planner.lanes(shader);
  const Packing& packing = operands.part->packing;
  const int threads = shader == "matvec" ? kBaselineThreads : planner.threads_up_to(256);
  const int64_t depth = load_depth(packing, lanes, packing.format.is_integer() ? 1 : 8 / operands.paired());
  Launch launch = operands.launch(shader, threads, {operands.tokens, depth});
  launch.groups[0] = resident_groups(ceil_div(operands.outputs(), threads / lanes),
                                     planner.device().compute_units * kResidentThreads / threads);
  planner.launch(launch);
}

void matmul(Planner& planner, const Operands& operands) {
  Launch launch = operands.launch("matmul", kBaselineThreads);
  launch.groups = {ceil_div(operands.part->packing.rows, 64), ceil_div(operands.tokens, 32), 1};
  planner.launch(launch);
}

// How matmul_matrix cuts its work. The names are the shader's.
struct Tiling {
  int teams_down, teams_across, down, across, slab;

  int64_t tokens(int size) const { return int64_t{teams_down} * down * size; }
  int64_t features(int size) const { return int64_t{teams_across} * across * size; }
  int64_t shared_bytes(int size) const {
    return (tokens(size) + features(size)) * (2 * slab + 16 + 4) +
           int64_t{teams_down} * teams_across * size * size * 4;
  }
};

Tiling choose_tiling(const Properties& device, const Operands& operands) {
  const int size = device.matrix_size;
  const Packing& packing = operands.part->packing;
  if (device.is_software()) return {2, 2, 1, 2, 32};  // large tiles take it half a minute to compile
  // The fastest of nine shapes on an H200: a team's 4 x 4 tiles need the fewest reads of shared memory.
  Tiling tiling{2, 2, 4, 4, 64};
  if (operands.tokens <= 4 * size) {
    tiling = {1, 4, static_cast<int>(std::bit_ceil<unsigned>(ceil_div(operands.tokens, size))), 2, 64};
  }
  if (packing.padded_columns() % tiling.slab != 0 || tiling.shared_bytes(size) > device.shared_memory)
    tiling.slab = 32;
  if (tiling.shared_bytes(size) > device.shared_memory) tiling = {2, 2, 2, 2, 32};
  return tiling;
}

void matmul_matrix(Planner& planner, const Operands& operands) {
  const Properties& device = planner.device();
  const Packing& packing = operands.part->packing;
  const int size = device.matrix_size;
  const Tiling tiling = choose_tiling(device, operands);
  const int64_t groups_down = ceil_div(operands.tokens, tiling.tokens(size));
  const int64_t groups_across = ceil_div(packing.rows, tiling.features(size));
  // Too few tiles leave compute units idle; splitting the columns makes more, at the cost of a second pass.
  constexpr int64_t kShortestSplit = 512;
  const int64_t splits = std::max<int64_t>(
      1,
      std::min(device.compute_units * 2 / (groups_down * groups_across), packing.columns / kShortestSplit));

  const bool ragged = operands.tokens % tiling.tokens(size) != 0 ||
                      packing.rows % tiling.features(size) != 0 || operands.y_width % 4 != 0;
  Operands product = operands;
  if (splits > 1) {
    product = {.part = operands.part,
               .tokens = operands.tokens,
               .y_width = packing.rows,
               .splits = splits,
               .x = operands.x,
               .row_factors = operands.row_factors,
               .y = planner.scratch(splits * operands.tokens * packing.rows * kElementBytes)};
  }
  Launch launch = product.launch(
      "matmul_matrix", tiling.teams_down * tiling.teams_across * device.subgroup_size,
      {size, tiling.teams_across, tiling.down, tiling.across, tiling.slab, device.is_software(), ragged});
  launch.groups = {groups_down, groups_across, splits};
  planner.launch(launch);
  if (splits > 1) {
    Operands sum = operands;
    sum.x = product.y;
    sum.splits = splits;
    planner.launch_over(operands.tokens * operands.outputs(), sum.launch("add_splits", kBaselineThreads));
  }
}

// Replaces the input and its norm with their f16 form.
void convert_to_half(Planner& planner, Operands& operands) {
  const int64_t columns = operands.part->packing.padded_columns();
  Operands input{.options = {.norm = operands.options.norm},
                 .part = operands.part,
                 .tokens = operands.tokens,
                 .x = operands.x,
                 .gain = operands.gain,
                 .shift = operands.shift};
  operands.x = planner.scratch(operands.tokens * columns * 2);
  operands.row_factors = input.y = planner.scratch(operands.tokens * kElementBytes);
  operands.gain = operands.shift = {};
  Launch launch = input.launch("to_half", planner.threads_up_to(columns > 4096 ? 512 : 256));
  launch.label = std::to_string(columns);
  launch.writes.push_back(operands.x);
  launch.groups[0] = std::min(operands.tokens, kMostGroups);
  planner.launch(launch);
}

}  // namespace

void fused_linear(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[FusedLinear::kX];
  const Matrix& matrix = matrix_of(step.inputs[FusedLinear::kMatrix]);
  Operands operands{.options = step.options<FusedLinear>(),
                    .part = matrix.parts.data(),
                    .tokens = x.rows(),
                    .y_width = step.outputs[0].width(),
                    .x = x.region,
                    .bias = step.inputs[FusedLinear::kBias].region,
                    .residual = step.inputs[FusedLinear::kResidual].region,
                    .gain = step.inputs[FusedLinear::kGain].region,
                    .shift = step.inputs[FusedLinear::kShift].region,
                    .y = step.outputs[0].region};

  // Whoever keeps weights in f32 wants f32 arithmetic, which matrix units do not have.
  const bool few = operands.tokens <= kMostVectorTokens;
  const bool on_matrix_units = !few && matrix.packing().format.encoding != Encoding::kF32 &&
                               planner.can_use("matmul_matrix") && planner.can_use("to_half");
  if (on_matrix_units) {
    convert_to_half(planner, operands);
  } else if (!few && operands.gain.buffer != nullptr) {
    operands.x = planner.scratch(x.elements() * kElementBytes);
    operands.gain = operands.shift = {};
    launch_norm(planner, operands.options.norm, x, step.inputs[FusedLinear::kGain],
                step.inputs[FusedLinear::kShift], operands.x);
  }
  for (const Matrix::Part& part : matrix.parts) {
    operands.part = &part;
    operands.first_output = part.first_row / operands.paired();
    if (on_matrix_units) {
      matmul_matrix(planner, operands);
    } else if (!few) {
      matmul(planner, operands);
    } else if (!try_matvec_dot(planner, operands)) {
      matvec(planner, operands);
    }
  }
}

}  // namespace ingot::gpu
