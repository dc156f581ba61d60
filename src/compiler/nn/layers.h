// The layers that models are written in. Those with weights find them in `scope`, under PyTorch's names.
#pragma once

#include "compiler/nn/builder.h"
#include "ir/ops.h"

namespace ingot::nn {

Array operator+(Array a, Array b);
Array operator*(Array a, Array b);
Array scale(Array x, float factor, float shift = 0);
Array activate(Array x, op::Activation activation);
// cap * tanh(x / cap)
Array soft_cap(Array x, float cap);
Array silu(Array x);
Array gelu(Array x);
Array slice(Array x, int64_t start, int64_t width);
Array reshape(Array x, Shape inner);
Array view(Array x, const Sizes& shape);
Array ones(Graph& graph, int64_t size);
Array clamp(Array x, float limit);
Array unfold(Array x, op::Unfold windows);
Array take_rows(Array x, Array rows);

Array embedding(const Scope& scope, Array ids, int64_t vocabulary, int64_t width);
Array linear(const Scope& scope, Array x, int64_t features, bool bias = false);
// A linear of some of the `rows` that `stored` has, which `pick` takes from its weight and its bias alike.
Array linear_of_rows(const Scope& stored, const Scope& named, Array x, int64_t rows, bool bias,
                     const std::function<Source(Source)>& pick);
// Over [time, channels], with a bias.
Array conv1d(const Scope& scope, Array x, int64_t channels, op::Unfold windows);
Array layer_norm(const Scope& scope, Array x, float epsilon = 1e-5F);
// Normalises each run of `size` features; with 0, whole rows.
Array rms_norm(const Scope& scope, Array x, float epsilon, int64_t size = 0);
// The same, where the checkpoint stores each gain less one.
Array rms_norm_plus_one(const Scope& scope, Array x, float epsilon, int64_t size = 0);
// Along each sequence, with its history in a state named after `scope`.
Array causal_conv(const Scope& scope, Array x, op::CausalConv options);

// The angles of these positions, for every rope() of the function to share.
Array rotary(Array positions, std::vector<float> frequencies, float amplitude);
Array rope(Array x, Array rotary, int64_t head_size);

// Causal attention that keeps its keys and values in a state named after `scope`. A window of 0 is no limit.
Array attention(const Scope& scope, Array q, Array k, Array v, int64_t head_size, int64_t window = 0);

// Attention in general. Without k and v it reads what remember() has stored in the state of that name.
Array attend(const State& state, op::Attention options, Array q, Array k = {}, Array v = {},
             Array sinks = {});
void remember(const State& state, Array k, Array v);

// Logits from `head`, or from the embedding's matrix if the configuration ties the two.
Array output_head(const Scope& head, const Scope& embedding, Array x, int64_t vocabulary, bool bias = false);

}  // namespace ingot::nn
