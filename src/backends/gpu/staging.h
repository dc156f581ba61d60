// The host memory through which one submission's bytes go to a device and come back.
#pragma once

#include <algorithm>

#include "backends/gpu/device.h"
#include "base/error.h"
#include "base/numeric.h"

namespace ingot::gpu {

class Staging {
 public:
  // The same memory as the device and the host see it.
  struct Part {
    Region region;
    std::span<std::byte> bytes;
  };

  Staging() = default;
  // Takes Device::kStagingBytes from `offset` on, of a buffer that is mapped at `on_host`.
  Staging(Buffer* buffer, void* on_host, int64_t offset = 0)
      : buffer_(buffer), on_host_(static_cast<std::byte*>(on_host)), start_(offset) {}

  bool has_room(int64_t bytes) const { return used_ + bytes <= Device::kStagingBytes; }

  Part take(int64_t bytes) {
    INGOT_ASSERT(has_room(bytes));
    const int64_t offset = start_ + std::exchange(used_, used_ + round_up(bytes, kTensorAlignment));
    return {{buffer_, offset, bytes}, {on_host_ + offset, static_cast<size_t>(bytes)}};
  }

  // What the device writes to the region goes on to `to` in finish().
  Region take_for(std::byte* to, int64_t bytes) {
    const Part part = take(bytes);
    downloads_.emplace_back(part.bytes, to);
    return part.region;
  }
  bool has_downloads() const { return !downloads_.empty(); }

  // Once the submission has run. All the room is free again.
  void finish() {
    for (const auto& [staged, to] : downloads_) std::ranges::copy(staged, to);
    drop_downloads();
    used_ = 0;
  }
  // After a failure, whose caller will free their places.
  void drop_downloads() { downloads_.clear(); }

 private:
  Buffer* buffer_ = nullptr;
  std::byte* on_host_ = nullptr;
  int64_t start_ = 0;
  int64_t used_ = 0;
  std::vector<std::pair<Bytes, std::byte*>> downloads_;
};

}  // namespace ingot::gpu
