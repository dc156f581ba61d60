// libFuzzer's entry points. `fuzzer --target=NAME` takes libFuzzer's own arguments besides.
#include <cstring>

#include "mutators/mutators.h"
#include "targets/targets.h"

namespace {
const ingot::fuzz::Target* target = nullptr;
}

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  constexpr std::string_view kFlag = "--target=";
  std::string_view name;
  for (const std::string_view argument : std::span(*arguments, *count)) {
    if (argument.starts_with(kFlag)) name = argument.substr(kFlag.size());
  }
  target = &ingot::fuzz::find_target(name);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  target->attempt({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  ingot::fuzz::Random random(seed);
  random.discard(2);  // the first draws follow the seed too closely
  const std::string changed = ingot::fuzz::mutate_file({data, size}, random);
  return changed.copy(data, most);
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
