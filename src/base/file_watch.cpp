#include "base/file_watch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <system_error>

#include "base/error.h"

namespace ingot {

// A signal handler may walk the list at any time, so its nodes are reused and never freed.
struct FileWatch::Range {
  std::atomic<const std::byte*> begin = nullptr;  // null while the node is free
  std::atomic<size_t> size = 0;
  std::atomic<bool> lost_pages = false;
  Range* next = nullptr;
};

namespace {

std::atomic<FileWatch::Range*> ranges = nullptr;
struct sigaction earlier_action;

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const auto* address = static_cast<const std::byte*>(info->si_addr);
  for (FileWatch::Range* range = ranges; range != nullptr; range = range->next) {
    const std::byte* begin = range->begin;
    if (begin == nullptr || address < begin || address >= begin + range->size) continue;
    range->lost_pages = true;
    if (::mmap(const_cast<std::byte*>(begin), range->size, PROT_READ, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1,
               0) != MAP_FAILED) {
      return;
    }
  }
  // It is someone else's. An access faults again on return, but a signal that was sent must be sent again.
  ::sigaction(signal, &earlier_action, nullptr);
  if (info->si_code <= 0) std::raise(signal);
}

FileWatch::Range* claim_range(Bytes bytes) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (ranges == nullptr) {
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    ::sigaction(SIGBUS, &action, &earlier_action);
  }
  FileWatch::Range* range = ranges;
  while (range != nullptr && range->begin != nullptr) range = range->next;
  if (range == nullptr) ranges = range = new FileWatch::Range{.next = ranges};
  range->lost_pages = false;
  range->size = bytes.size();
  range->begin = bytes.data();
  return range;
}

int64_t nanoseconds(timespec time) {
  return static_cast<int64_t>((static_cast<uint64_t>(time.tv_sec) * 1'000'000'000) + time.tv_nsec);
}

}  // namespace

bool FileWatch::Stamp::may_differ_from(const Stamp& earlier) const {
  // The status time shows a write that has put the old modification time back. Losing a name moves it too.
  const size_t compared = links == earlier.links ? 3 : 2;
  return !std::equal(size_and_times.begin(), size_and_times.begin() + compared,
                     earlier.size_and_times.begin());
}

FileWatch::FileWatch(const MappedFile& file)
    : descriptor_(::open(file.path().c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0)
    fail("{}: cannot be opened: {}", file.path().string(), std::generic_category().message(errno));
  range_ = file.bytes().empty() ? nullptr : claim_range(file.bytes());
}

FileWatch::~FileWatch() {
  if (range_ != nullptr) range_->begin = nullptr;
  ::close(descriptor_);
}

FileWatch::Stamp FileWatch::stamp() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) return {};
#ifdef __APPLE__
  const timespec modified = status.st_mtimespec, changed = status.st_ctimespec;
#else
  const timespec modified = status.st_mtim, changed = status.st_ctim;
#endif
  return {{status.st_size, nanoseconds(modified), nanoseconds(changed)},
          static_cast<int64_t>(status.st_nlink)};
}

bool FileWatch::lost_pages() const { return range_ != nullptr && range_->lost_pages; }

}  // namespace ingot
