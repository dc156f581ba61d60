#include "backends/cpu/machine.h"

#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif
#include <unistd.h>

#include <fstream>
#include <set>

#include "backends/cpu/cgroup.h"
#include "base/parallel.h"
#include "base/strings.h"

namespace ingot::cpu {
namespace {

#ifdef __APPLE__
// 0 if this system has no such setting.
int system_number(const char* name) {
  int value = 0;
  size_t size = sizeof(value);
  return ::sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}
#endif

#if defined(__aarch64__) && defined(__APPLE__)
bool has_dot_product() { return system_number("hw.optional.arm.FEAT_DotProd") != 0; }
bool has_i8mm() { return system_number("hw.optional.arm.FEAT_I8MM") != 0; }
#elif defined(__aarch64__)
// The bits are HWCAP_ASIMDDP and HWCAP2_I8MM, which not every C library names.
bool has_dot_product() { return (::getauxval(AT_HWCAP) & 1 << 20) != 0; }
bool has_i8mm() { return (::getauxval(AT_HWCAP2) & 1 << 13) != 0; }
#endif

}  // namespace

std::string processor_name() {
#ifdef __APPLE__
  char name[256] = {};
  size_t size = sizeof(name) - 1;
  return ::sysctlbyname("machdep.cpu.brand_string", name, &size, nullptr, 0) == 0 ? name : "";
#else
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "";
#endif
}

std::vector<std::string> processor_features() {
  std::vector<std::string> features;
  [[maybe_unused]] const auto add = [&](const char* name, bool present) {
    if (present) features.emplace_back(name);
  };
#ifdef __x86_64__
  add("avx2", __builtin_cpu_supports("avx2"));
  add("fma", __builtin_cpu_supports("fma"));
  add("f16c", __builtin_cpu_supports("f16c"));
  add("bmi2", __builtin_cpu_supports("bmi2"));
  add("avx_vnni", __builtin_cpu_supports("avxvnni"));
  add("avx512f", __builtin_cpu_supports("avx512f"));
  add("avx512_vnni", __builtin_cpu_supports("avx512vnni"));
#elif defined(__aarch64__)
  add("asimd", true);
  add("asimddp", has_dot_product());
  add("i8mm", has_i8mm());
#endif
  return features;
}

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
#elif defined(__aarch64__)
  if (has_dot_product()) {
    if (has_i8mm()) usable.push_back(&kNeonI8mmKernels);
    usable.push_back(&kNeonDotKernels);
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
  return static_cast<int>(std::min<int64_t>(std::ssize(cores), cgroup_limits().cores.value_or(INT32_MAX)));
#elif defined(__APPLE__)
  // Level 0 is the performance cores. A range that fell to an efficiency core would keep them all waiting.
  for (const char* name : {"hw.perflevel0.physicalcpu", "hw.physicalcpu"}) {
    if (const int count = system_number(name); count > 0) return count;
  }
  return available_cores();
#else
  return available_cores();
#endif
}

int64_t available_memory() {
  const std::optional<int64_t> kibibytes = listed_number("/proc/meminfo", "MemAvailable:");
  const int64_t available =
      kibibytes ? *kibibytes * 1024 : ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  return std::min(available, cgroup_limits().free_bytes.value_or(available));
}

}  // namespace ingot::cpu
