#include "backends/reference/kernels.h"
#include "ir/ops.h"

namespace ingot::reference {
namespace {

constexpr std::pair<std::string_view, Kernel> kKernels[] = {
    {op::Rotary::kName, rotary},
    {op::Rope::kName, rope},
    {op::Remember::kName, remember},
    {op::Attention::kName, attention},
    {op::Depthwise::kName, depthwise},
    {op::RelativeAttention::kName, relative_attention},
    {op::Unary::kName, unary},
    {op::Gated::kName, gated},
    {op::Binary::kName, binary},
    {op::Math::kName, math},
    {op::Where::kName, where},
    {op::FakeQuantize::kName, fake_quantize},
    {op::Patches::kName, patches},
    {op::Pool::kName, pool},
    {op::Transpose::kName, transpose},
    {op::Narrow::kName, narrow},
    {op::Overwrite::kName, overwrite},
    {op::Expand::kName, expand},
    {op::Concat::kName, concat},
    {op::Iota::kName, iota},
    {op::Gather::kName, gather},
    {op::Scatter::kName, scatter},
    {op::Linear::kName, linear},
    {op::Embed::kName, embed},
    {op::Route::kName, route},
    {op::Mixture::kName, mixture},
    {op::Norm::kName, norm},
    {op::Matmul::kName, matmul},
    {op::Attend::kName, attend},
    {op::CausalConv::kName, causal_conv},
    {op::GatedDelta::kName, gated_delta},
    {op::Reduce::kName, reduce},
    {op::Cumulate::kName, cumulate},
    {op::Softmax::kName, softmax},
    {op::TopK::kName, top_k},
    {op::WideBinary::kName, wide_binary},
    {op::WideCumulate::kName, wide_cumulate},
    {op::Sample::kName, sample},
    {op::Adjust::kName, adjust},
    {op::PoolTail::kName, pool_tail},
    {op::Score::kName, score},
    {op::Slice::kName, slice},
    {op::Unfold::kName, unfold},
    {op::TakeRows::kName, take_rows},
    {op::PoolRows::kName, pool_rows},
};

}  // namespace

Kernel find_kernel(std::string_view op) { return kernel_for(op, kKernels); }

}  // namespace ingot::reference
