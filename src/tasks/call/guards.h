// What a call must find true of its inputs, its symbols and its indices, or else be refused.
#pragma once

#include "artifact/call/signature.h"

namespace ingot {

// The symbols that the inputs' shapes give. Refuses inputs that the model cannot take.
SymbolValues solve_symbols(const Signature& signature, std::span<const TensorView> given);

// Both pass over symbols that have no value yet.
void check_symbols(const Signature& signature, const SymbolValues& values);
void check_condition(const Signature& signature, const Condition& condition, const SymbolValues& values);

void check_indices(const IndexCheck& check, Bytes indices, const SymbolValues& values);

}  // namespace ingot
