#include "base/file_watch.h"

#include <algorithm>
#include <system_error>

#include "base/error.h"

namespace ingot {

bool FileWatch::Stamp::may_differ_from(const Stamp& earlier) const {
  // The status time shows a write that has put the old modification time back. Losing a name moves it too.
  const size_t compared = links == earlier.links ? 3 : 2;
  return !std::equal(size_and_times.begin(), size_and_times.begin() + compared,
                     earlier.size_and_times.begin());
}

FileWatch::FileWatch(const MappedFile& file) : guard_(file.bytes()) {
  try {
    file_ = os::File(file.path(), os::File::Mode::kRead);
  } catch (const std::system_error& error) {
    fail("{}: cannot be opened: {}", file.path().string(), error.code().message());
  }
  sound_at_ = stamp();
}

bool FileWatch::was_overwritten(const std::function<bool()>& is_damaged) const {
  const std::scoped_lock lock(mutex_);
  const Stamp now = stamp();
  const bool is_sound =
      sound_at_ && !(now.may_differ_from(*sound_at_) && is_damaged()) && !guard_.lost_pages();
  sound_at_ = is_sound ? std::optional(now) : std::nullopt;
  return !is_sound;
}

FileWatch::Stamp FileWatch::stamp() const {
  try {
    const os::FileStatus status = file_.status();
    return {{status.size, status.modified, status.changed}, status.links};
  } catch (const std::system_error&) {
    return {};
  }
}

}  // namespace ingot
