#pragma once

#include <atomic>
#include <thread>

#include "base/file.h"

namespace ingot {

// Brings the start of a mapped file in on another thread, for as long as it lives. Opening a GPU takes a
// tenth of a second or more, in which the disk and the page tables would have nothing to do.
class ReadAhead {
 public:
  explicit ReadAhead(Bytes mapped) : thread_([this, mapped] { touch(mapped); }) {}
  ~ReadAhead() {
    stopping_ = true;
    thread_.join();
  }
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

 private:
  void touch(Bytes mapped) const {
    // All of it stays in memory until it has been uploaded.
    constexpr size_t kMostBytes = 512 << 20;
    constexpr size_t kLeastPage = 4096;
    const volatile std::byte* bytes = mapped.data();
    for (size_t at = 0; at < std::min(mapped.size(), kMostBytes) && !stopping_; at += kLeastPage) {
      [[maybe_unused]] const std::byte seen = bytes[at];
    }
  }

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace ingot
