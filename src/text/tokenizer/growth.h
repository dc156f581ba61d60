#pragma once

#include <cstddef>

#include "base/error.h"

namespace ingot {

// Steps that replace text can multiply its size, and a chain of them can fill the memory.
// The worst honest case is NFKC, which makes one character 11 times longer.
inline void check_growth(size_t original_size, size_t size) {
  if (size > (64 * original_size) + 4096) {
    refuse("the tokenizer's rules turn {} bytes of text into over {}. Use another tokenizer", original_size,
           size);
  }
}

}  // namespace ingot
