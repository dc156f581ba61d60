// The layout that Meta and Mistral publish: their own tensor names, described by a params.json. Both Voxtrals
// and the checkpoints of llama2.c and ExecuTorch use it too.
#pragma once

#include "compiler/readers/checkpoint.h"

namespace ingot {

bool has_native_names(const Tensors& tensors);

// Puts together a model that was saved in parts, one for each GPU.
Tensors join_native_shards(const std::vector<Tensors>& shards, const Config& params, const Path& first);

// The config.json that transformers would have. The weights say what params.json leaves out.
Config translate_params(const Config& params, const Tensors& native);
ChatFormat chat_format_of(const Config& params);

// Under transformers' names, with the rows of queries and keys in its order.
Tensors from_native_layout(const Tensors& native, const Config& params, const Config& config);

}  // namespace ingot
