#include "ir/state.h"

#include "base/error.h"

namespace ingot {

void verify_state(const State& state) {
  const bool has_group = state.group >= 0 && state.group < kMostStateGroups;
  if (!state.is_paged()) {
    if (has_group && state.slot_floats > 0 && state.slot_floats < INT32_MAX && state.kv_heads == 0 &&
        state.head_size == 0 && state.value_size == 0)
      return;
    refuse("the state {} is malformed", state.name);
  }
  bool known = state.value_size >= State::kKeysAlone;
  for (const int size : {state.head_size, state.value_head_size()}) {
    if (size < 2 || size > kLargestHead || size % 2 != 0)
      refuse("expected an even attention head size of at most {}, found {}", kLargestHead, size);
    known = known && (state.encoding == Encoding::kF16 || state.encoding == Encoding::kF32 ||
                      (state.encoding == Encoding::kInt8 && size % 8 == 0));
  }
  if (!has_group || state.kv_heads < 1 || state.kv_heads > 4096 || !known) {
    refuse("the state {} is malformed", state.name);
  }
}

}  // namespace ingot
