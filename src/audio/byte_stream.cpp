#include "audio/byte_stream.h"

#include <system_error>

#include "base/error.h"
#include "os/terminal.h"

namespace ingot::audio {
namespace {

constexpr size_t kBlockBytes = 1 << 16;
constexpr int kPollMilliseconds = 100;

}  // namespace

os::File temporary_copy(const std::string& name, const std::function<std::string_view()>& next) {
  os::File copy = temporary_file();
  uint64_t size = 0;
  for (std::string_view piece = next(); !piece.empty(); piece = next()) {
    try {
      copy.write_at(size, piece);
    } catch (const std::system_error& error) {
      fail("{} cannot be copied: {}. Set TMPDIR to a folder with more room", name, error.code().message());
    }
    size += piece.size();
  }
  return copy;
}

ByteStream ByteStream::open(const Path& path, std::function<bool()> should_stop) {
  if (path == "-") {
    if (os::is_terminal(os::Stream::kInput))
      refuse("standard input is a terminal. Pipe audio into it, or name a file");
    return {os::File::standard_input(), "standard input", std::move(should_stop)};
  }
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    refuse("{}: is a folder. Name the audio files in it", path.string());
  try {
    return {os::File(path, os::File::Mode::kRead), path.string(), std::move(should_stop)};
  } catch (const std::system_error& error) {
    refuse("{}: {}. Check the path", path.string(), error.code().message());
  }
}

ByteStream::ByteStream(os::File file, std::string name, std::function<bool()> should_stop)
    : file_(std::move(file)), name_(std::move(name)), should_stop_(std::move(should_stop)) {
  if (const os::FileStatus status = file_.status(); status.is_regular) file_size_ = status.size;
}

bool ByteStream::wait_for_bytes() const {
  while (!stopped()) {
    if (file_.await_bytes(kPollMilliseconds)) return true;
  }
  return false;
}

bool ByteStream::read_more() {
  if (ended_ || !wait_for_bytes()) return false;
  const size_t before = buffer_.size();
  buffer_.resize(before + kBlockBytes);
  try {
    buffer_.resize(before + file_.read(std::span(buffer_).subspan(before)));
  } catch (const std::system_error& error) {
    buffer_.resize(before);
    refuse("{}: cannot be read: {}", name_, error.code().message());
  }
  ended_ = buffer_.size() == before;
  return !ended_;
}

std::string_view ByteStream::arrived(size_t least) {
  while (buffer_.size() < least) {
    if (!read_more()) break;
  }
  return buffer_;
}

std::string_view ByteStream::peek(size_t size) { return arrived(size).substr(0, size); }

os::File ByteStream::to_file() && {
  if (file_size_) return std::move(file_);
  size_t copied = 0;
  return temporary_copy(name_, [&] {
    consume(copied);
    copied = arrived(1).size();
    return std::string_view(buffer_);
  });
}

}  // namespace ingot::audio
