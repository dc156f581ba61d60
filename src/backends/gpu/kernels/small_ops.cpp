#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/walk.h"

namespace ingot::gpu {
namespace {

// Launches a shader that reads the step's inputs, and gives each element of its result to one invocation.
void elementwise(Planner& planner, const Step& step, std::string_view shader, size_t inputs,
                 std::vector<Word> constants, std::vector<Word> parameters) {
  Launch launch{.shader = shader, .constants = std::move(constants), .parameters = std::move(parameters)};
  for (size_t i = 0; i < inputs; ++i) launch.reads.push_back(step.input(i).region);
  launch.writes = {step.outputs[0].region};
  planner.launch_over(step.outputs[0].elements(), launch);
}

void unary(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Unary>();
  elementwise(planner, step, "unary", 1, {options.activation, false},
              {step.outputs[0].elements(), options.scale, options.shift});
}

void gated(Planner& planner, const Step& step, const Plan& /*plan*/) {
  elementwise(planner, step, "unary", 1, {step.options<op::Gated>().activation, true},
              {step.outputs[0].elements()});
}

// The same, for a shader that broadcasts the inputs.
void broadcasting(Planner& planner, const Step& step, std::string_view shader, std::vector<Word> constants) {
  Launch launch = with_walk(broadcast_walk(step), kMostAxes, {.constants = std::move(constants)});
  elementwise(planner, step, shader, step.inputs.size(), std::move(launch.constants),
              std::move(launch.parameters));
}

void binary(Planner& planner, const Step& step, const Plan& /*plan*/) {
  broadcasting(planner, step, "binary",
               {step.options<op::Binary>().arithmetic, step.inputs[0].dtype == DType::kI32});
}

void where(Planner& planner, const Step& step, const Plan& /*plan*/) {
  broadcasting(planner, step, "where", {});
}

void math(Planner& planner, const Step& step, const Plan& /*plan*/) {
  elementwise(planner, step, "math", 1, {step.options<op::Math>().function}, {step.outputs[0].elements()});
}

void copy_columns(Planner& planner, const Step& step, bool chosen, int64_t start) {
  const Tensor& x = step.inputs[0];
  const Tensor& y = step.outputs[0];
  elementwise(planner, step, "gather", 2, {chosen}, {y.elements(), y.width(), start, x.rows(), x.width()});
}

void slice(Planner& planner, const Step& step, const Plan& /*plan*/) {
  copy_columns(planner, step, false, step.options<op::Slice>().start);
}

void take_rows(Planner& planner, const Step& step, const Plan& /*plan*/) {
  copy_columns(planner, step, true, 0);
}

void unfold(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Unfold>();
  const Tensor& x = step.inputs[0];
  const Tensor& y = step.outputs[0];
  elementwise(
      planner, step, "unfold", 1, {},
      {y.elements(), y.width(), options.stride * x.width(), options.before * x.width(), x.elements()});
}

void depthwise(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Depthwise>();
  const Shape& x = step.inputs[0].shape;
  const Tensor& y = step.outputs[0];
  elementwise(planner, step, "depthwise", 3, {options.size_time, options.size_across},
              {y.elements(), y.shape[1], y.width(), x[0], x[1], x[2], options.stride});
}

void relative_attention(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::RelativeAttention>();
  const Tensor& y = step.outputs[0];
  Launch launch{
      .shader = planner.with_subgroups("relative_attention"),
      .threads = std::max(options.head_size > 128 ? 64 : 32, planner.device().subgroup_size),
      .constants = {options.head_size / 4},
      .parameters = {y.rows(), y.width() / 4, step.inputs[op::RelativeAttention::kR].rows(), options.scale},
      .writes = {y.region},
      .groups = {y.width() / options.head_size, y.rows(), 1}};
  for (const Tensor& input : step.inputs) launch.reads.push_back(input.region);
  planner.launch(launch);
}

void rotary(Planner& planner, const Step& step, const Plan& /*plan*/) {
  elementwise(planner, step, "rotary", 2, {},
              {step.outputs[0].elements() / 2, step.inputs[1].width(), step.options<op::Rotary>().amplitude});
}

void rope(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  elementwise(planner, step, "rope", 2, {},
              {x.elements(), x.width(), step.options<op::Rope>().head_size, step.inputs[1].width() / 2});
}

void norm(Planner& planner, const Step& step, const Plan& /*plan*/) {
  launch_norm(planner, step.options<op::Norm>(), step.inputs[0], step.inputs[1], step.input(2),
              step.outputs[0].region);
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

void sample(Planner& planner, const Step& step, const Plan& /*plan*/) {
  // Short enough to be read in one go, long enough that one work group soon joins them all.
  constexpr int64_t kStrandLength = 32;
  constexpr int64_t kStrandBytes = 16;
  const Tensor& logits = step.inputs[0];
  const int threads = planner.threads_up_to(256);
  const int64_t strands = round_up(ceil_div(logits.width(), kStrandLength), threads);
  const Region summaries = planner.scratch(logits.rows() * strands * kStrandBytes);
  constexpr int kScanThreads = 32;
  planner.launch({.shader = "sample_scan",
                  .threads = kScanThreads,
                  .constants = {strands, ceil_div(logits.width(), strands)},
                  .parameters = {logits.width()},
                  .reads = {logits.region, step.inputs[1].region},
                  .writes = {summaries},
                  .groups = {strands / kScanThreads, logits.rows(), 1}});
  planner.launch({.shader = planner.with_subgroups("sample_pick"),
                  .threads = threads,
                  .constants = {strands},
                  .parameters = {logits.width()},
                  .reads = {logits.region, step.inputs[1].region, summaries},
                  .writes = {step.outputs[0].region},
                  .groups = {1, logits.rows(), 1}});
}

constexpr std::pair<std::string_view, Kernel> kKernels[] = {
    {op::Binary::kName, binary},
    {op::Embed::kName, embed},
    {op::FusedAttention::kName, fused_attention},
    {op::FusedLinear::kName, fused_linear},
    {op::Gated::kName, gated},
    {op::Norm::kName, norm},
    {op::Rope::kName, rope},
    {op::Rotary::kName, rotary},
    {op::Sample::kName, sample},
    {op::Slice::kName, slice},
    {op::TakeRows::kName, take_rows},
    {op::Unary::kName, unary},
    {op::Unfold::kName, unfold},
    {op::Depthwise::kName, depthwise},
    {op::RelativeAttention::kName, relative_attention},
    {op::CausalConv::kName, causal_conv},
    {op::GatedDelta::kName, gated_delta},
    {op::Mixture::kName, mixture},
    {op::Transpose::kName, moves},
    {op::Narrow::kName, moves},
    {op::Overwrite::kName, moves},
    {op::Expand::kName, moves},
    {op::Concat::kName, moves},
    {op::Math::kName, math},
    {op::Where::kName, where},
    {op::Iota::kName, iota},
    {op::Gather::kName, gather},
    {op::Scatter::kName, scatter},
    {op::Reduce::kName, reduce},
    {op::Cumulate::kName, cumulate},
    {op::Softmax::kName, softmax},
    {op::TopK::kName, top_k},
    {op::Matmul::kName, matmul},
    {op::Attend::kName, attend},
    {op::Patches::kName, patches},
    {op::Pool::kName, pool},
};

}  // namespace

void launch_norm(Planner& planner, const op::Norm& norm, const Tensor& x, const Tensor& gain,
                 const Tensor& shift, Region result) {
  const int64_t runs = x.elements() / gain.width();
  // A few long runs are a matter of latency, so each invocation then takes few features.
  const bool is_urgent = runs <= planner.device().compute_units && !planner.device().is_software();
  const auto wanted = static_cast<int>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(gain.width() / 2, kBaselineThreads, 1024)));
  planner.launch({.shader = planner.with_subgroups("norm"),
                  .threads = is_urgent ? planner.threads_up_to(wanted) : kBaselineThreads,
                  .constants = {norm.centred, static_cast<bool>(shift)},
                  .parameters = {runs, gain.width(), norm.epsilon},
                  .reads = {x.region, gain.region, shift.region},
                  .writes = {result},
                  .groups = {std::min(runs, kMostGroups), 1, 1}});
}

Kernel find_kernel(std::string_view op) { return kernel_for(op, kKernels); }

}  // namespace ingot::gpu
