#include "os/memory.h"

#ifdef __APPLE__
#include <mach/mach.h>
#endif
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "os/posix/cgroup.h"

namespace ingot::os {

int64_t page_size() { return ::sysconf(_SC_PAGESIZE); }

int64_t available_memory() {
#ifdef __APPLE__
  // All but what Activity Monitor calls used: the system drops cached files and purgeable pages at need.
  static const mach_port_t kHost = ::mach_host_self();
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t words = HOST_VM_INFO64_COUNT;
  if (::host_statistics64(kHost, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &words) ==
      KERN_SUCCESS) {
    const int64_t unused = int64_t{pages.free_count} - pages.speculative_count;  // which are files' too
    return (unused + pages.external_page_count + pages.purgeable_count) *
           static_cast<int64_t>(vm_kernel_page_size);
  }
#endif
  const std::optional<int64_t> kibibytes = listed_number("/proc/meminfo", "MemAvailable:");
  const int64_t available = kibibytes ? *kibibytes * 1024 : ::sysconf(_SC_PHYS_PAGES) * page_size();
  return std::min(available, cgroup_limits().free_bytes.value_or(available));
}

std::byte* allocate_pages(size_t bytes) {
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? nullptr : static_cast<std::byte*>(pages);
}

void free_pages(std::byte* pages, size_t bytes) { ::munmap(pages, bytes); }

void prefer_huge_pages([[maybe_unused]] std::byte* pages, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  ::madvise(pages, bytes, MADV_HUGEPAGE);
#endif
}

// glibc has eight heaps for each core. Left alone, it lets each keep twice the largest block that was freed.
void keep_heaps_small() {
#ifdef __GLIBC__
  constexpr int kLargestBlock = 1 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kLargestBlock);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kLargestBlock);
#endif
}

}  // namespace ingot::os
