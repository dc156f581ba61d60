// The table of the ATen ops that Ingot imports. A new one is a row in one of the files in ops/.
#pragma once

#include "compiler/pt2/ops/op_call.h"

namespace ingot::pt2 {

// Whether a result shares its first argument's memory in PyTorch, so that writing to one changes the other.
enum class Sharing : uint8_t {
  kNever,
  kReshaped,      // all its elements, in their order
  kUnlessCopied,  // likewise, if PyTorch can do without a copy
  kSliced,        // the range that range_of() gives
  kAnyOtherView,
  kReadOnly  // a view that Ingot cannot write through
};

struct Lowering {
  std::string_view names;  // with spaces between; each covers every overload
  Results (*lower)(const OpCall&);
  Sharing sharing = Sharing::kNever;
};
using Lowerings = std::span<const Lowering>;

Lowerings attention_ops();
Lowerings convolution_ops();
Lowerings creation_ops();
Lowerings indexing_ops();
Lowerings joining_ops();
Lowerings matrix_ops();
Lowerings norm_ops();
Lowerings pointwise_ops();
Lowerings pooling_ops();
Lowerings recurrent_ops();
Lowerings reduction_ops();
Lowerings resampling_ops();
Lowerings view_ops();
Lowerings grid_ops();
Lowerings mask_ops();
Lowerings quantized_ops();
Lowerings scatter_ops();
// In numeric/.
Lowerings complex_ops();
Lowerings fourier_ops();
Lowerings loss_ops();
Lowerings polynomial_ops();
Lowerings reflector_ops();
Lowerings solver_ops();
Lowerings special_ops();
Lowerings spectrum_ops();
Lowerings statistics_ops();

// What an operation's target stands for.
struct Meaning {
  std::string_view name;
  const Lowering* lowering = nullptr;  // null if Ingot lacks it
  Sharing sharing = Sharing::kNever;
  bool in_place = false;  // the result is written to the first argument
};
Meaning meaning_of(std::string_view target);

}  // namespace ingot::pt2
