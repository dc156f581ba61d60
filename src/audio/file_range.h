#pragma once

#include <memory>

#include "audio/byte_stream.h"

namespace ingot::audio {

// Some bytes of a seekable file, read in any order through a small buffer.
class FileRange {
 public:
  // The whole file. `name` is for messages.
  FileRange(os::File file, std::string name);

  const std::string& name() const { return shared_->name; }
  int64_t size() const { return size_; }
  FileRange part(int64_t begin, int64_t end) const;

  // `count` bytes, or fewer at the end. The view is valid until the next call on any part of the file.
  std::string_view at(int64_t offset, int64_t count) const;
  bool has(int64_t offset, std::string_view text) const { return at(offset, std::ssize(text)) == text; }
  // Unsigned integers of so many bytes.
  uint64_t big_endian(int64_t offset, int bytes) const;
  uint64_t little_endian(int64_t offset, int bytes) const;
  // The first place from `offset` on, or size().
  int64_t find(std::string_view text, int64_t offset) const;

  // A file of just these bytes, which is a temporary copy unless they are the whole file.
  os::File to_file() const;

 private:
  struct Shared {
    os::File file;
    std::string name;
    int64_t size = 0;
    std::string buffer;
    int64_t buffer_offset = 0;
  };

  std::shared_ptr<Shared> shared_;
  int64_t begin_ = 0;
  int64_t size_ = 0;
};

}  // namespace ingot::audio
