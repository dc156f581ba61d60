#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::os {

int64_t page_size();

// The bytes that the system, and this process's container, have available.
int64_t available_memory();

// Pages of zeros, which take no memory until they are touched. Null if there is no room.
std::byte* allocate_pages(size_t bytes);
void free_pages(std::byte* pages, size_t bytes);
// Only a hint.
void prefer_huge_pages(std::byte* pages, size_t bytes);

// For a process whose many threads come and go. What they free then goes back to the system.
void keep_heaps_small();

}  // namespace ingot::os
