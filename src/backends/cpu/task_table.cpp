#include "backends/cpu/task.h"
#include "runtime/fused_ops.h"

namespace ingot::cpu {
namespace {

constexpr std::pair<std::string_view, TaskMaker> kMakers[] = {
    {op::Rotary::kName, make_rotary},
    {op::Rope::kName, make_rope},
    {op::FusedAttention::kName, make_attention},
    {op::Depthwise::kName, make_depthwise},
    {op::RelativeAttention::kName, make_relative_attention},
    {op::Unary::kName, make_unary},
    {op::Gated::kName, make_gated},
    {op::Binary::kName, make_binary},
    {op::Math::kName, make_math},
    {op::Where::kName, make_where},
    {op::FakeQuantize::kName, make_fake_quantize},
    {op::Patches::kName, make_patches},
    {op::Pool::kName, make_pool},
    {op::FusedPool::kName, make_pool},
    {op::Transpose::kName, make_moves},
    {op::Narrow::kName, make_moves},
    {op::Overwrite::kName, make_moves},
    {op::Expand::kName, make_moves},
    {op::Concat::kName, make_moves},
    {op::Iota::kName, make_iota},
    {op::Gather::kName, make_gather},
    {op::Scatter::kName, make_scatter},
    {op::FusedLinear::kName, make_linear},
    {op::FusedConvolution::kName, make_linear},
    {op::Embed::kName, make_embed},
    {op::Route::kName, make_route},
    {op::Mixture::kName, make_mixture},
    {op::Norm::kName, make_norm},
    {op::Matmul::kName, make_matmul},
    {op::Attend::kName, make_attend},
    {op::CausalConv::kName, make_causal_conv},
    {op::GatedDelta::kName, make_gated_delta},
    {op::Reduce::kName, make_reduce},
    {op::Cumulate::kName, make_cumulate},
    {op::Softmax::kName, make_softmax},
    {op::TopK::kName, make_top_k},
    {op::WideBinary::kName, make_wide_binary},
    {op::WideCumulate::kName, make_wide_cumulate},
    {op::Sample::kName, make_sample},
    {op::Adjust::kName, make_adjust},
    {op::PoolTail::kName, make_pool_tail},
    {op::Score::kName, make_score},
    {op::Slice::kName, make_slice},
    {op::Unfold::kName, make_unfold},
    {op::TakeRows::kName, make_take_rows},
    {op::PoolRows::kName, make_pool_rows},
};

}  // namespace

TaskMaker find_maker(std::string_view op) { return kernel_for(op, kMakers); }

}  // namespace ingot::cpu
