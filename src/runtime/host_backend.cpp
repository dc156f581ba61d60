#include "runtime/host_backend.h"

#include <algorithm>

#include "base/strings.h"
#include "os/memory.h"

namespace ingot {

HostBuffer::HostBuffer(int64_t bytes) : size_(std::max<int64_t>(bytes, 1)), data_(os::allocate_pages(size_)) {
  if (data_ == nullptr) {
    fail("out of memory while asking for {}. Use a smaller --context or a quantized model",
         human_bytes(size_));
  }
}

HostBuffer::~HostBuffer() { os::free_pages(data_, size_); }

void HostBackend::write(Region to, Bytes from) {
  INGOT_ASSERT(std::ssize(from) <= to.size);
  std::ranges::copy(from, host_data<std::byte>(to));
}

void HostBackend::read(Region from, std::span<std::byte> to) {
  INGOT_ASSERT(std::ssize(to) <= from.size);
  std::copy_n(host_data<std::byte>(from), to.size(), to.begin());
}

void HostBackend::copy(Region from, Region to) {
  write(to, {host_data<std::byte>(from), static_cast<size_t>(from.size)});
}

double HostBackend::measure_bandwidth() {
  refuse("{} has no limits worth measuring. Choose --device cpu or vulkan", description());
}

}  // namespace ingot
