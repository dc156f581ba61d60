// Each function of the driver that standin.cpp leaves out does nothing, and succeeds.
#include "backends/cuda/api.h"

namespace ingot::gpu::cuda {

#define INGOT_SUCCEED(name, suffix, ...) \
  extern "C" [[gnu::weak]] Result name##suffix(__VA_ARGS__) { return 0; }
INGOT_CUDA_FUNCTIONS(INGOT_SUCCEED)  // NOLINT(readability-identifier-naming, readability-named-parameter)

}  // namespace ingot::gpu::cuda
