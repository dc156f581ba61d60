#include "ir/state.h"

#include "base/error.h"

namespace ingot {

void verify_state(const State& state) {
  const bool has_group = state.group >= 0 && state.group < kMostStateGroups;
  if (!state.is_paged()) {
    if (has_group && state.slot_floats > 0 && state.slot_floats < INT32_MAX && state.kv_heads == 0 &&
        state.head_size == 0)
      return;
    refuse("the state {} is malformed", state.name);
  }
  if (state.head_size < 2 || state.head_size > 256 || state.head_size % 2 != 0) {
    refuse("expected an even attention head size of at most 256, found {}", state.head_size);
  }
  const bool known = state.encoding == Encoding::kF16 || state.encoding == Encoding::kF32 ||
                     (state.encoding == Encoding::kInt8 && state.head_size % 8 == 0);
  if (!has_group || state.kv_heads < 1 || state.kv_heads > 4096 || !known) {
    refuse("the state {} is malformed", state.name);
  }
}

}  // namespace ingot
