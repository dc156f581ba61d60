#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <optional>

#include "base/file.h"

namespace ingot {

// Notices when a mapped file is written in place, as `cp` does. Replacing it by name changes no mapping.
// While a file is watched, pages that it has lost read as zeros, where they would end the process.
class FileWatch {
 public:
  // `file` outlives this.
  explicit FileWatch(const MappedFile& file);

  // Asks `is_damaged` only if the file has been touched since the last call. Once true, it stays so.
  bool was_overwritten(const std::function<bool()>& is_damaged) const;

 private:
  // Differs after any write.
  struct Stamp {
    std::array<int64_t, 3> size_and_times{};
    int64_t links = 0;

    bool may_differ_from(const Stamp& earlier) const;
  };

  Stamp stamp() const;

  os::File file_;
  os::MappingGuard guard_;
  mutable std::mutex mutex_;
  mutable std::optional<Stamp> sound_at_;  // nothing once the file has changed
};

}  // namespace ingot
