#include "base/partial_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <random>

#include "base/error.h"

namespace ingot {
namespace {

constexpr std::string_view kPrefix = "ingot-";
constexpr size_t kDigits = 16;
constexpr std::string_view kSuffix = ".partial";

bool is_partial_name(std::string_view name) {
  const size_t end = kPrefix.size() + kDigits;
  return name.starts_with(kPrefix) && name.find_first_not_of("0123456789abcdef", kPrefix.size()) == end &&
         name.substr(end) == kSuffix;
}

bool is_abandoned(const Path& path) {
  constexpr int kSecondsToClaim = 60;  // an empty file may be so new that its writer has yet to claim it
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return false;
  struct stat status{};
  const bool abandoned = ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                         (status.st_size > 0 || std::time(nullptr) - status.st_mtime > kSecondsToClaim) &&
                         ::flock(descriptor, LOCK_SH | LOCK_NB) == 0;
  ::close(descriptor);
  return abandoned;
}

}  // namespace

Path new_partial_file(const Path& folder) {
  std::random_device random;
  return folder / str("{}{:08x}{:08x}{}", kPrefix, random(), random(), kSuffix);
}

// On a file system without locks this fails, and so does the test for abandonment: nothing is removed there.
void claim_partial_file(int descriptor) {
  while (::flock(descriptor, LOCK_EX) != 0 && errno == EINTR) {
  }
}

std::vector<Path> abandoned_partial_files(const Path& folder) {
  std::vector<Path> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const Path& path = entry->path();
    if (is_partial_name(path.filename().string()) && is_abandoned(path)) found.push_back(path);
  }
  return found;
}

}  // namespace ingot
