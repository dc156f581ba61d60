// An archive's guards are Python code about its inputs, such as L['xs'][0].size()[1] != 4. Where one fails,
// the model may have taken another branch than the one that was traced.
#pragma once

#include "compiler/pt2/archive/symbols.h"

namespace ingot::pt2 {

// `inputs` are the model's arguments, flattened. Refuses a guard that it cannot read.
std::vector<Condition> read_guards(const Json& program, const std::vector<const Argument*>& inputs,
                                   const Symbols& symbols);

}  // namespace ingot::pt2
