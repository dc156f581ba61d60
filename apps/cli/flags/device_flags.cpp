#include "cli/flags/device_flags.h"

#include "backends/registry.h"
#include "base/notice.h"
#include "base/read_ahead.h"

namespace ingot::cli {

std::unique_ptr<Backend> open_device(const DeviceFlags& flags, int64_t bytes_needed) {
  std::unique_ptr<Backend> backend = open_backend({flags.device, flags.threads, bytes_needed});
  notice("Device: {}", backend->description());
  return backend;
}

LanguageSession open_session(const LanguageModel& model, const DeviceFlags& flags, Capacity capacity) {
  const auto open = [&] {
    const ReadAhead weights(model.artifact().file().bytes());
    return open_device(flags, model.estimate_memory(capacity).total());
  };
  return {model, open(), capacity};
}

}  // namespace ingot::cli
