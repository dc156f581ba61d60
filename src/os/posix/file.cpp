#include "os/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "os/environment.h"
#include "os/posix/calls.h"

namespace ingot::os {
namespace {

constexpr mode_t kNewFilePermissions = 0666;

int flags_for(File::Mode mode) {
  switch (mode) {
    case File::Mode::kProbe: return O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
    case File::Mode::kUpdate: return O_RDWR | O_CREAT;
    case File::Mode::kCreate: return O_WRONLY | O_CREAT | O_EXCL;
    default: return O_RDONLY;
  }
}

File duplicate(int descriptor) {
  return File(checked(::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
}

int64_t in_nanoseconds(timespec time) {
  return static_cast<int64_t>((static_cast<uint64_t>(time.tv_sec) * 1'000'000'000) + time.tv_nsec);
}

File::Lock try_flock(int descriptor, int kind) {
  if (::flock(descriptor, kind | LOCK_NB) == 0) return File::Lock::kTaken;
  return errno == EWOULDBLOCK ? File::Lock::kBusy : File::Lock::kUnsupported;
}

}  // namespace

File::File(const Path& path, Mode mode)
    : handle_(checked(::open(path.c_str(), flags_for(mode) | O_CLOEXEC, kNewFilePermissions))) {}

File::~File() {
  if (handle_ != kClosed) ::close(handle_);
}

File File::standard_input() { return duplicate(STDIN_FILENO); }

File File::temporary() {
  std::string path = temporary_folder() / "ingot-XXXXXX";
  File file(checked(::mkostemp(path.data(), O_CLOEXEC)));
  ::unlink(path.c_str());
  return file;
}

std::optional<File> File::unnamed([[maybe_unused]] const Path& folder) {
// An Android app may make no hard link, and so could never name such a file.
#if defined(O_TMPFILE) && !defined(__ANDROID__)
  if (::access("/proc/self/fd", X_OK) != 0) return std::nullopt;  // which give_name() needs
  const int descriptor = ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFilePermissions);
  if (descriptor >= 0) return File(descriptor);
#endif
  return std::nullopt;
}

void File::give_name(const Path& path) const {
  const std::string source = "/proc/self/fd/" + std::to_string(handle_);
  checked(::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW));
}

FileStatus File::status() const {
  struct stat found{};
  checked(::fstat(handle_, &found));
#ifdef __APPLE__
  const timespec modified = found.st_mtimespec, changed = found.st_ctimespec;
#else
  const timespec modified = found.st_mtim, changed = found.st_ctim;
#endif
  return {.is_regular = S_ISREG(found.st_mode),
          .is_folder = S_ISDIR(found.st_mode),
          .size = found.st_size,
          .links = static_cast<int64_t>(found.st_nlink),
          .modified = in_nanoseconds(modified),
          .changed = in_nanoseconds(changed)};
}

File File::from_start() const {
  ::lseek(handle_, 0, SEEK_SET);
  return duplicate(handle_);
}

bool File::await_bytes(int milliseconds) const {
  pollfd request{.fd = static_cast<int>(handle_), .events = POLLIN};
  return ::poll(&request, 1, milliseconds) > 0;
}

size_t File::read(std::span<char> bytes) const {
  while (true) {
    const ssize_t count = uninterrupted([&] { return ::read(handle_, bytes.data(), bytes.size()); });
    if (count >= 0 || errno != EAGAIN) return checked(count);
    await_bytes(-1);  // whoever shares the pipe has made it non-blocking
  }
}

size_t File::read_at(uint64_t offset, std::span<char> bytes) const {
  return checked(uninterrupted([&] { return ::pread(handle_, bytes.data(), bytes.size(), offset); }));
}

void File::write_at(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const size_t count =
        checked(uninterrupted([&] { return ::pwrite(handle_, bytes.data(), bytes.size(), offset); }));
    bytes.remove_prefix(count);
    offset += count;
  }
}

void File::truncate() const { checked(::ftruncate(handle_, 0)); }

void File::sync() const {
#ifdef F_BARRIERFSYNC
  // On macOS, fsync() leaves the drive free to write a later rename first.
  if (::fcntl(handle_, F_BARRIERFSYNC) == 0) return;
#endif
  checked(::fsync(handle_));
}

File::Lock File::try_lock() const { return try_flock(handle_, LOCK_EX); }

File::Lock File::try_lock_shared() const { return try_flock(handle_, LOCK_SH); }

void File::lock() const {
  uninterrupted([&] { return ::flock(handle_, LOCK_EX); });
}

void replace_file(const Path& from, const Path& to) { checked(std::rename(from.c_str(), to.c_str())); }

bool is_read_only(const Path& folder) { return ::access(folder.c_str(), W_OK) != 0 && errno != ENOENT; }

Path standard_input_path() { return "/dev/stdin"; }

bool others_know_standard_input_path() { return true; }

}  // namespace ingot::os
