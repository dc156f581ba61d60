#include "audio/file_range.h"

#include <algorithm>
#include <system_error>

#include "base/error.h"

namespace ingot::audio {
namespace {

constexpr int64_t kWindowBytes = 1 << 16;

}  // namespace

FileRange::FileRange(os::File file, std::string name)
    : shared_(std::make_shared<Shared>(Shared{std::move(file), std::move(name)})),
      size_(shared_->file.status().size) {
  shared_->size = size_;
}

FileRange FileRange::part(int64_t begin, int64_t end) const {
  FileRange range = *this;
  range.begin_ += std::min(begin, size_);
  range.size_ = std::min(end, size_) - std::min(begin, size_);
  return range;
}

std::string_view FileRange::at(int64_t offset, int64_t count) const {
  if (offset < 0 || offset >= size_) return {};
  count = std::min(count, size_ - offset);
  offset += begin_;
  std::string& buffer = shared_->buffer;
  if (offset < shared_->buffer_offset || offset + count > shared_->buffer_offset + std::ssize(buffer)) {
    buffer.resize(std::max(count, 2 * kWindowBytes));
    shared_->buffer_offset = offset;
    try {
      buffer.resize(shared_->file.read_at(offset, buffer));
    } catch (const std::system_error& error) {
      buffer.clear();
      refuse("{}: cannot be read: {}", name(), error.code().message());
    }
    if (std::ssize(buffer) < count)
      refuse("{}: became shorter while it was read. Try again when it is written", name());
  }
  return std::string_view(buffer).substr(offset - shared_->buffer_offset, count);
}

uint64_t FileRange::big_endian(int64_t offset, int bytes) const {
  uint64_t value = 0;
  for (const char byte : at(offset, bytes)) value = (value << 8) | static_cast<uint8_t>(byte);
  return value;
}

uint64_t FileRange::little_endian(int64_t offset, int bytes) const {
  const std::string_view field = at(offset, bytes);
  uint64_t value = 0;
  for (size_t i = 0; i < field.size(); ++i) value |= uint64_t{static_cast<uint8_t>(field[i])} << (8 * i);
  return value;
}

int64_t FileRange::find(std::string_view text, int64_t offset) const {
  for (; offset < size_; offset += kWindowBytes) {
    const size_t found = at(offset, kWindowBytes + std::ssize(text)).find(text);
    if (found != std::string_view::npos) return offset + static_cast<int64_t>(found);
  }
  return size_;
}

os::File FileRange::to_file() const {
  if (size_ == shared_->size) return shared_->file.from_start();
  int64_t offset = 0;
  return temporary_copy(name(),
                        [&] { return at(std::exchange(offset, offset + kWindowBytes), kWindowBytes); });
}

}  // namespace ingot::audio
