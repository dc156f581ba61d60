#include "backends/registry.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"

namespace ingot {

std::unique_ptr<Backend> open_backend(const DeviceRequest& request) {
  if (request.device == "reference") return make_reference_backend();
  if (request.device == "cpu" || request.device == "auto") return make_cpu_backend(request.threads);
  refuse("there is no device called '{}'. Use auto, cpu or reference", request.device);
}

}  // namespace ingot
