#include "base/partial_file.h"

#include <ctime>
#include <map>
#include <mutex>
#include <random>
#include <system_error>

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
  constexpr int kSecondsToLock = 60;  // an empty file may be so new that its writer has yet to lock it
  try {
    const os::File file(path, os::File::Mode::kProbe);
    const os::FileStatus status = file.status();
    const int64_t seconds_old = std::time(nullptr) - (status.modified / 1'000'000'000);
    return status.is_regular && (status.size > 0 || seconds_old > kSecondsToLock) &&
           file.try_lock_shared() == os::File::Lock::kTaken;
  } catch (const std::system_error&) {
    return false;
  }
}

// Returns how many entries the folder has.
int64_t find_abandoned(const Path& folder, std::vector<Path>& found) {
  int64_t entries = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error), ++entries) {
    const Path& path = entry->path();
    if (is_partial_name(path.filename().string()) && is_abandoned(path)) found.push_back(path);
  }
  return entries;
}

}  // namespace

Path new_partial_file(const Path& folder) {
  std::random_device random;
  return folder / str("{}{:08x}{:08x}{}", kPrefix, random(), random(), kSuffix);
}

std::vector<Path> abandoned_partial_files(const Path& folder) {
  std::vector<Path> found;
  find_abandoned(folder, found);
  return found;
}

void sweep_partial_files(const Path& folder) {
  constexpr int64_t kEntriesPerCall = 64;
  static std::mutex mutex;
  static std::map<Path, int64_t> calls_to_skip;
  const std::lock_guard lock(mutex);
  if (const auto known = calls_to_skip.find(folder); known != calls_to_skip.end()) {
    if (--known->second == 0) calls_to_skip.erase(known);
    return;
  }
  std::vector<Path> found;
  if (const int64_t calls = find_abandoned(folder, found) / kEntriesPerCall) calls_to_skip[folder] = calls;
  std::error_code ignored;
  for (const Path& file : found) std::filesystem::remove(file, ignored);
}

}  // namespace ingot
