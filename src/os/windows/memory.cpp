#include "os/memory.h"

#include <algorithm>

#include "os/windows/calls.h"

namespace ingot::os {

int64_t page_size() {
  SYSTEM_INFO system{};
  ::GetSystemInfo(&system);
  return system.dwPageSize;
}

// Even pages that are never touched count against the second.
int64_t available_memory() {
  MEMORYSTATUSEX memory{.dwLength = sizeof(memory)};
  ::GlobalMemoryStatusEx(&memory);
  return static_cast<int64_t>(std::min(memory.ullAvailPhys, memory.ullAvailPageFile));
}

std::byte* allocate_pages(size_t bytes) {
  return static_cast<std::byte*>(::VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

void free_pages(std::byte* pages, size_t /*bytes*/) { ::VirtualFree(pages, 0, MEM_RELEASE); }

// They would need a privilege that users lack.
void prefer_huge_pages(std::byte* /*pages*/, size_t /*bytes*/) {}

void keep_heaps_small() {}

}  // namespace ingot::os
