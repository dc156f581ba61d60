#include "audio/byte_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/strings.h"

namespace ingot::audio {
namespace {

constexpr size_t kBlockBytes = 1 << 16;
constexpr int kPollMilliseconds = 100;

std::string last_error() { return std::generic_category().message(errno); }

Descriptor duplicate(int number) { return Descriptor(::fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); }

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0) fail("a file cannot be opened: {}", last_error());
  // For systems that cannot open everything with it.
  ::fcntl(number, F_SETFD, FD_CLOEXEC);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::temporary() {
  const std::string folder = environment("TMPDIR").value_or("/tmp");
  std::string path = folder + "/ingot-XXXXXX";
  const int number = ::mkostemp(path.data(), O_CLOEXEC);
  if (number < 0) fail("{}: cannot be written: {}. Set TMPDIR to a writable folder", folder, last_error());
  ::unlink(path.c_str());
  return Descriptor(number);
}

Descriptor Descriptor::from_start() const {
  ::lseek(number_, 0, SEEK_SET);
  return duplicate(number_);
}

void Descriptor::append(std::string_view bytes, const std::string& name) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(number_, bytes.data(), bytes.size());
    if (count < 0) fail("{} cannot be copied: {}. Set TMPDIR to a folder with more room", name, last_error());
    bytes.remove_prefix(count);
  }
}

ByteStream ByteStream::open(const Path& path, std::function<bool()> should_stop) {
  if (path == "-") {
    if (::isatty(STDIN_FILENO) != 0)
      refuse("standard input is a terminal. Pipe audio into it, or name a file");
    return {duplicate(STDIN_FILENO), "standard input", std::move(should_stop)};
  }
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    refuse("{}: is a folder. Name the audio files in it", path.string());
  const int number = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (number < 0) refuse("{}: {}. Check the path", path.string(), last_error());
  return {Descriptor(number), path.string(), std::move(should_stop)};
}

ByteStream::ByteStream(Descriptor file, std::string name, std::function<bool()> should_stop)
    : file_(std::move(file)), name_(std::move(name)), should_stop_(std::move(should_stop)) {
  struct stat status{};
  if (::fstat(file_.number(), &status) == 0 && S_ISREG(status.st_mode)) file_size_ = status.st_size;
}

bool ByteStream::wait_for_bytes() const {
  pollfd request{.fd = file_.number(), .events = POLLIN};
  while (!stopped()) {
    if (::poll(&request, 1, kPollMilliseconds) > 0) return true;
  }
  return false;
}

bool ByteStream::read_more() {
  while (!ended_ && wait_for_bytes()) {
    const size_t before = buffer_.size();
    buffer_.resize(before + kBlockBytes);
    const ssize_t count = ::read(file_.number(), &buffer_[before], kBlockBytes);
    if (count < 0 && errno != EINTR && errno != EAGAIN) refuse("{}: cannot be read: {}", name_, last_error());
    buffer_.resize(before + std::max<ssize_t>(count, 0));
    if (count > 0) return true;
    ended_ = count == 0;
  }
  return false;
}

std::string_view ByteStream::arrived(size_t least) {
  while (buffer_.size() < least) {
    if (!read_more()) break;
  }
  return buffer_;
}

std::string_view ByteStream::peek(size_t size) { return arrived(size).substr(0, size); }

Descriptor ByteStream::to_file() && {
  if (file_size_) return std::move(file_);
  Descriptor copy = Descriptor::temporary();
  for (std::string_view bytes = arrived(1); !bytes.empty(); bytes = arrived(1)) {
    copy.append(bytes, name_);
    consume(bytes.size());
  }
  return copy;
}

}  // namespace ingot::audio
