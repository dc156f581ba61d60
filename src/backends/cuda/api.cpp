#include "backends/cuda/api.h"

#include "base/error.h"
#include "os/library.h"

namespace ingot::gpu::cuda {

Api::Api() {
  constexpr Result kNoDevice = 100;
  try {
    const os::Library library("cuda", 1);
#define INGOT_FIND(name, suffix, ...) name = library.find<decltype(name)>(#name #suffix);
    INGOT_CUDA_FUNCTIONS(INGOT_FIND)
#undef INGOT_FIND
  } catch (const os::LibraryError& error) {
    refuse("NVIDIA's driver is missing or too old ({}). Install version 525 or later", error.what());
  }
  if (const Result result = cuInit(0); result != 0) {
    const char* reason = "it does not start";
    cuGetErrorString(result, &reason);
    refuse("NVIDIA's driver says: {}. Check {}", reason,
           result == kNoDevice ? "CUDA_VISIBLE_DEVICES, and that a container was given the GPU"
                               : "it with nvidia-smi");
  }
  check(cuDriverGetVersion(&version), "starting");
}

void Api::check(Result result, std::string_view doing) const {
  if (result == 0) return;
  if (result == kOutOfMemory)
    fail("the GPU ran out of memory while {}. Use a smaller --context, a quantized model or --device cpu",
         doing);
  const char* reason = "an unknown error";
  cuGetErrorString(result, &reason);
  fail("CUDA failed while {}: {}. Try again, or use another --device", doing, reason);
}

}  // namespace ingot::gpu::cuda
