#include "os/machine.h"

#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__APPLE__)
#include <TargetConditionals.h>
#include <pthread/qos.h>
#include <sys/sysctl.h>
#endif
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "os/library.h"
#include "os/posix/cgroup.h"
#include "os/posix/cores.h"

namespace ingot::os {

namespace {

#ifdef __APPLE__
// 0 if this system has no such setting.
int system_number(const char* name) {
  int value = 0;
  size_t size = sizeof(value);
  return ::sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}
#else
std::vector<int> allowed_processors() {
  std::vector<int> processors;
  if (cpu_set_t allowed; ::sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
      if (CPU_ISSET(processor, &allowed)) processors.push_back(processor);
    }
  }
  return processors;
}
#endif

}  // namespace

std::string system_name() {
  utsname system{};
  ::uname(&system);
  return std::string(system.sysname) + ' ' + system.release + ' ' + system.machine;
}

std::string processor_name() {
#ifdef __APPLE__
  char name[256] = {};
  size_t size = sizeof(name) - 1;
  return ::sysctlbyname("machdep.cpu.brand_string", name, &size, nullptr, 0) == 0 ? name : "";
#else
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("model name")) continue;
    line.erase(line.find_last_not_of(' ') + 1);
    return line.erase(0, line.find_first_not_of(' ', line.find(':') + 1));
  }
  return "";
#endif
}

int available_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

int physical_cores() {
#ifdef __linux__
  if (const int count = fast_cores(allowed_processors()).count; count > 0)
    return static_cast<int>(std::min<int64_t>(count, cgroup_limits().cores.value_or(INT32_MAX)));
#elif defined(__APPLE__)
  // Level 0 is the performance cores. A range that fell to an efficiency core would keep them all waiting.
  for (const char* name : {"hw.perflevel0.physicalcpu", "hw.physicalcpu"}) {
    if (const int count = system_number(name); count > 0) return count;
  }
#endif
  return available_cores();
}

void prefer_fast_cores() {
#ifdef __APPLE__
  ::pthread_set_qos_class_self_np(QOS_CLASS_USER_INITIATED, 0);
#else
  // Any processor may be taken from an app, so only the little ones are left out.
  static const std::vector<int> kLittle = [] {
    std::vector<int> all = allowed_processors();
    for (const int processor : fast_cores(all).processors) std::erase(all, processor);
    return all;
  }();
  cpu_set_t wanted;
  if (kLittle.empty() || ::sched_getaffinity(0, sizeof(wanted), &wanted) != 0) return;
  for (const int processor : kLittle) CPU_CLR(processor, &wanted);
  ::sched_setaffinity(0, sizeof(wanted), &wanted);  // which refuses an empty set
#endif
}

int apple_gpu_cores() {
  const std::optional<Path> framework = Library::framework("IOKit");
  if (!framework) return 0;
  try {
    // With CoreFoundation, which it links.
    const Library kit(*framework);
    using Object = const void*;
    const auto call = [&]<typename Result>(Result /*like*/, const char* name, auto... arguments) {
      return kit.find<Result (*)(decltype(arguments)...)>(name)(arguments...);
    };
    constexpr uint32_t kUtf8 = 0x08000100;
    constexpr int64_t kSigned32 = 3;
    const uint32_t gpu =
        call(0U, "IOServiceGetMatchingService", 0U, call(Object{}, "IOServiceMatching", "AGXAccelerator"));
    if (gpu == 0) return 0;
    const Object key = call(Object{}, "CFStringCreateWithCString", Object{}, "gpu-core-count", kUtf8);
    const Object value = call(Object{}, "IORegistryEntryCreateCFProperty", gpu, key, Object{}, 0U);
    int32_t cores = 0;
    if (value != nullptr && call(uint64_t{}, "CFGetTypeID", value) == call(uint64_t{}, "CFNumberGetTypeID"))
      call(uint8_t{}, "CFNumberGetValue", value, kSigned32, &cores);
    for (const Object owned : {key, value}) {
      if (owned != nullptr) kit.find<void (*)(Object)>("CFRelease")(owned);
    }
    call(0, "IOObjectRelease", gpu);
    return cores;
  } catch (const LibraryError&) {
    return 0;
  }
}

ArmExtensions arm_extensions() {
#if defined(__aarch64__) && defined(__APPLE__)
  // Every Mac has dot products, though macOS 11 does not say so.
  return {.dot_product = TARGET_OS_OSX || system_number("hw.optional.arm.FEAT_DotProd") != 0,
          .i8mm = system_number("hw.optional.arm.FEAT_I8MM") != 0};
#elif defined(__aarch64__)
  // The bits are HWCAP_ASIMDDP, HWCAP2_I8MM and HWCAP2_BF16, which not every C library names.
  return {.dot_product = (::getauxval(AT_HWCAP) & 1 << 20) != 0,
          .i8mm = (::getauxval(AT_HWCAP2) & 1 << 13) != 0,
          .bf16 = (::getauxval(AT_HWCAP2) & 1 << 14) != 0};
#else
  return {};
#endif
}

bool enable_amx() {
#if defined(__x86_64__) && defined(__linux__) && !defined(__ANDROID__)
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  return ::syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace ingot::os
