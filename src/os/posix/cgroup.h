// The limits that Linux's control groups put on this process: those of a container, or of a service.
#pragma once

#include <cstdint>
#include <optional>

#include "os/file.h"

namespace ingot::os {

// The tightest of version 1's and version 2's, in the process's own group and in every group above it.
struct CgroupLimits {
  std::optional<int64_t> free_bytes;
  std::optional<int64_t> cores;  // rounded up
};

// `root` is the folder that holds /proc and /sys.
CgroupLimits cgroup_limits(const Path& root = "/");

// The number after `key` in a file that has a name and a number on each line.
std::optional<int64_t> listed_number(const Path& path, std::string_view key);

}  // namespace ingot::os
