#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "base/file.h"

namespace ingot {

// Brings the first of some mapped bytes in on another thread, for as long as it lives. Opening a GPU takes a
// tenth of a second or more, in which the disk and the page tables would have nothing to do.
class ReadAhead {
 public:
  explicit ReadAhead(std::vector<Bytes> mapped) : thread_([this, all = std::move(mapped)] { touch(all); }) {}
  ~ReadAhead() {
    stopping_ = true;
    thread_.join();
  }
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

 private:
  void touch(std::span<const Bytes> mapped) const {
    // All of it stays in memory until it has been uploaded.
    constexpr size_t kMostBytes = 512 << 20;
    constexpr size_t kLeastPage = 4096;
    size_t touched = 0;
    for (const Bytes extent : mapped) {
      const volatile std::byte* bytes = extent.data();
      for (size_t at = 0; at < extent.size(); at += kLeastPage, touched += kLeastPage) {
        if (touched >= kMostBytes || stopping_) return;
        [[maybe_unused]] const std::byte seen = bytes[at];
      }
    }
  }

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace ingot
