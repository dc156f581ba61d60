// Layers that look equally far back share a state group, so that a windowed layer holds only its window.
#pragma once

#include "ir/module.h"

namespace ingot {

// The function that a decoder steps through.
inline constexpr const char* kDecoderFunction = "forward";

// How far back any attention looks in a state group, or 0 for no limit.
int64_t widest_window(const Module& module, int group);

// The groups that a decoder's steps advance: the first, and those in which its attention stores keys.
std::vector<int> decoder_groups(const Module& module);

// Moves a decoder's layers that look less far back than others into a further group for each window. A module
// that has several groups already, as for an encoder, stays as it is. It need not have been verified.
void group_states_by_window(Module& module);

}  // namespace ingot
