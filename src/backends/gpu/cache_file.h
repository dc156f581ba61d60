#pragma once

#include <optional>

#include "backends/gpu/device.h"

namespace ingot::gpu {

// A file in the cache folder whose contents hold for one device, one driver and one build of the shaders.
class CacheFile {
 public:
  CacheFile(const Properties& device, std::string_view extension);

  // Nothing if it is missing, damaged, or was written for another driver or build.
  std::optional<std::string> read() const;
  // Replaces it atomically, and returns whether that worked.
  bool write(std::string_view contents) const;

 private:
  Path path() const;
  std::string seal(std::string_view contents) const;

  std::string name_;
  std::string key_;
};

}  // namespace ingot::gpu
