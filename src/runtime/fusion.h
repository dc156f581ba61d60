#pragma once

#include "ir/module.h"

namespace ingot {

// Turns every `linear` into a `fused_linear`, with as many of its neighbours as fit.
void fuse_linears(Function& function);

// Turns every `attention` and `remember` into a `fused_attention`, likewise.
void fuse_attention(const Module& module, Function& function);

// Follows fuse_linears().
void fuse_convolutions(Function& function);

}  // namespace ingot
