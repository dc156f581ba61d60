// The devices that run on this processor.
#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/machine.h"
#include "backends/providers.h"
#include "backends/reference/reference_backend.h"
#include "os/machine.h"
#include "os/memory.h"

namespace ingot {
namespace {

constexpr const char* kHostTitle = "the CPU";

Json examine_cpu(int threads) {
  std::vector<std::string> kernels;
  for (const cpu::Kernels* usable : cpu::usable_kernels())
    kernels.emplace_back(*usable->variant == '\0' ? "baseline" : usable->variant);
  return Json::Object{{"device", make_cpu_backend(threads)->description()},
                      {"name", os::processor_name()},
                      {"free_memory", os::available_memory()},
                      {"features", Json::list(cpu::processor_features())},
                      {"kernels", Json::list(kernels)}};
}

}  // namespace

Candidate cpu_candidate(int threads) {
  return {.name = "cpu",
          .title = kHostTitle,
          .free_memory = os::available_memory(),
          .open = [threads] { return make_cpu_backend(threads); },
          .examine = [threads] { return examine_cpu(threads); }};
}

Candidate reference_candidate() {
  return {.name = "reference",
          .title = kHostTitle,
          .free_memory = os::available_memory(),
          .open = make_reference_backend};
}

}  // namespace ingot
