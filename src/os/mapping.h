#pragma once

#include <cstddef>
#include <span>

#include "os/file.h"

namespace ingot::os {

// The start of a file in memory, read-only. It may outlive the File.
class Mapping {
 public:
  Mapping() = default;
  // `size` is not 0.
  Mapping(const File& file, size_t size);
  ~Mapping();
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }

  std::span<const std::byte> bytes() const { return bytes_; }
  // Takes the pages of `range` out of this process's resident set. They are read again if touched.
  void release(std::span<const std::byte> range) const;

 private:
  std::span<const std::byte> bytes_;
};

// Touching a page that a mapped file has lost would end the process. While a guard exists, the whole mapping
// reads as zeros from then on.
class MappingGuard {
 public:
  // The mapping outlives this.
  explicit MappingGuard(std::span<const std::byte> mapped);
  ~MappingGuard();
  MappingGuard(const MappingGuard&) = delete;
  MappingGuard& operator=(const MappingGuard&) = delete;

  bool lost_pages() const;

  struct Range;

 private:
  Range* range_;
};

}  // namespace ingot::os
