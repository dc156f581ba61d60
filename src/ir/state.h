#pragma once

#include <string>

#include "ir/type.h"
#include "quant/format.h"

namespace ingot {

// Keys and values come in pages of this many positions: one tile of the attention kernels.
inline constexpr int kPageTokens = 64;

inline constexpr int kMostStateGroups = 8;
inline constexpr int kLargestHead = 640;

// What one layer keeps of each sequence. Attention keeps keys and values in pages. A recurrent layer keeps
// one slot of a fixed size, which unlike pages cannot be cut back to an earlier position. A back end orders
// the inside of a page or a slot as it likes.
struct State {
  std::string name;
  int group = 0;  // states that advance together share positions and page tables
  int kv_heads = 0;
  int head_size = 0;  // of a key, and so of a query
  Encoding encoding =
      Encoding::kF16;       // of pages: kF16, kF32, or kInt8 with a scale for each head and position
  int64_t slot_floats = 0;  // if positive, there are no pages
  int value_size = 0;       // of a value head; with 0, as large as a key; or kKeysAlone

  // Each key is also its position's value, and is stored once, as in DeepSeek's compressed cache.
  static constexpr int kKeysAlone = -1;
  bool values_are_keys() const { return value_size == kKeysAlone; }

  bool is_paged() const { return slot_floats == 0; }
  int64_t slot_bytes() const { return slot_floats * kElementBytes; }
  int value_head_size() const { return value_size > 0 ? value_size : head_size; }
  int64_t head_bytes(int size) const {
    return size * Format{encoding}.bits() / 8 + (encoding == Encoding::kInt8 ? 8 : 0);
  }
  int64_t page_bytes() const {
    return kPageTokens * (head_bytes(head_size) + (values_are_keys() ? 0 : head_bytes(value_head_size()))) *
           kv_heads;
  }
};

// Refuses one that no kernel could take.
void verify_state(const State& state);

}  // namespace ingot
