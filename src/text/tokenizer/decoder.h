#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/limits.h"
#include "text/tokenizer_spec.h"

namespace ingot {

// The bytes that a token stands for. `first` says that it starts the text.
std::string decode_spelling(const std::vector<DecoderStep>& steps, std::string_view spelling, bool first,
                            Allowance& allowance);

}  // namespace ingot
