#include "backends/cpu/machine.h"

#ifdef __linux__
#include <sched.h>
#include <sys/mman.h>
#endif

#include <fstream>
#include <set>

#include "base/parallel.h"

namespace ingot::cpu {

std::vector<const Kernels*> usable_kernels() {
  std::vector<const Kernels*> usable;
#ifdef __x86_64__
  // These also ask whether the operating system saves the wide registers.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512cd")) {
      usable.push_back(&kAvx512VnniKernels);
    }
    if (__builtin_cpu_supports("avxvnni")) usable.push_back(&kAvxVnniKernels);
    usable.push_back(&kAvx2Kernels);
  }
#endif
  usable.push_back(&kBaselineKernels);
  return usable;
}

std::unique_ptr<HostBuffer> allocate_streamed(int64_t bytes) {
  auto buffer = std::make_unique<HostBuffer>(bytes);
#ifdef __linux__
  ::madvise(buffer->data(), bytes, MADV_HUGEPAGE);  // only a hint, so a failure does not matter
#endif
  return buffer;
}

int physical_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return available_cores();
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    std::string siblings;
    std::ifstream(str("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >> siblings;
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  // "max 100000" if there is no quota.
  int64_t quota = 0, period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  const int64_t count = std::ssize(cores);
  return static_cast<int>(quota > 0 && period > 0 ? std::min(count, ceil_div(quota, period)) : count);
#else
  return available_cores();
#endif
}

}  // namespace ingot::cpu
