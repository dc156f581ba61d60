// What export does to a draft, in this order.
#pragma once

#include "compiler/draft.h"
#include "compiler/export.h"

namespace ingot {

// Gives every matrix its format and its layout. Without a `format` each keeps the checkpoint's. The state is
// f32 if every matrix is, and otherwise f16.
void choose_formats(Draft& draft, const ExportOptions& options);

// Turns activation(linear a) * linear b, of one input, into one linear with interleaved rows and `gated`.
void merge_gated_linears(Draft& draft);
// Turns linears of one input into one linear and a slice for each.
void merge_sibling_linears(Draft& draft);

// Drops the nodes, values and weights that no result depends on.
void remove_dead_weights(Draft& draft);

}  // namespace ingot
