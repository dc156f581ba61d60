#pragma once

#include <array>

#include "base/file.h"

namespace ingot {

// Notices when a mapped file is written in place, as `cp` does. Replacing it by name changes no mapping.
// While a file is watched, pages that it has lost read as zeros, where they would end the process.
class FileWatch {
 public:
  // Differs after any write.
  struct Stamp {
    std::array<int64_t, 3> size_and_times{};
    int64_t links = 0;

    bool may_differ_from(const Stamp& earlier) const;
  };

  // `file` outlives this.
  explicit FileWatch(const MappedFile& file);

  Stamp stamp() const;
  bool lost_pages() const { return guard_.lost_pages(); }

 private:
  os::File file_;
  os::MappingGuard guard_;
};

}  // namespace ingot
