// A driver with two GPUs, the first of which other programs have filled.
#include "backends/cuda/api.h"

namespace ingot::gpu::cuda {

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Result cuDeviceGetCount(int* count) {
  *count = 2;
  return 0;
}

Result cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

Result cuDeviceGetAttribute(int* value, int which, int /*device*/) {
  *value = which == kMajorVersion || which == kUnitCount ? 8 : 0;
  return 0;
}

Result cuDevicePrimaryCtxRetain(ContextHandle* /*context*/, int device) {
  return device == 0 ? kOutOfMemory : 0;
}

Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  *free = *total = 1 << 30;
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace ingot::gpu::cuda
