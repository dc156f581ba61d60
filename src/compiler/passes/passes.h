// What export does to a draft, in this order.
#pragma once

#include "artifact/loans.h"
#include "compiler/draft.h"
#include "compiler/export.h"
#include "text/token.h"

namespace ingot {

// Where a speech model's encoder is.
inline constexpr std::string_view kEncoderFunction = "encode";

// Lets a linear keep the codes of a matrix whose groups are not runs of its columns, as in GPTQ's act-order:
// the columns are sorted by group, and its input is gathered in that order.
void gather_regrouped_inputs(Draft& draft);

// The format for each weight that is a matrix, by the rules in docs/quantization.md.
std::vector<Format> choose_formats(const Draft& draft, const ExportOptions& options);

// Gives every matrix its format and its layout. Unless `sample` is empty, the model is first run on it, to
// learn which errors matter. The state is f32 if every matrix is, and otherwise f16.
void round_matrices(Draft& draft, std::span<const Format> formats, Layout layout,
                    std::span<const Token> sample);

// Turns activation(linear a) * linear b, of one input, into one linear with interleaved rows and `gated`.
void merge_gated_linears(Draft& draft);
// Turns linears of one input into one linear and a slice for each.
void merge_sibling_linears(Draft& draft);

// Drops the nodes, values and weights that no result depends on.
void remove_dead_weights(Draft& draft);

// Puts in Layout::kBorrowed the matrices whose rows already lie in those files.
Loans borrow_matrices(Draft& draft, std::span<const Path> checkpoint);

}  // namespace ingot
