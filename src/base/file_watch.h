#pragma once

#include <array>
#include <atomic>

#include "base/file.h"

namespace ingot {

// Notices when a mapped file is written in place, as `cp` does. Replacing it by name changes no mapping.
// While a file is watched, pages that it has lost read as zeros, where they would end the process by SIGBUS.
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
  ~FileWatch();
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;

  Stamp stamp() const;
  bool lost_pages() const;

  struct Range;

 private:
  int descriptor_;
  Range* range_;
};

}  // namespace ingot
