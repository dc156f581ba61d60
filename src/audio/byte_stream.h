#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "base/file.h"

namespace ingot::audio {

// A temporary file of the pieces that `next` gives, up to an empty one. They are a copy of `name`.
os::File temporary_copy(const std::string& name, const std::function<std::string_view()>& next);

// A file or a pipe, read from front to back with a look ahead.
class ByteStream {
 public:
  // "-" is standard input. See OpenOptions for `should_stop`.
  static ByteStream open(const Path& path, std::function<bool()> should_stop);
  ByteStream(os::File file, std::string name, std::function<bool()> should_stop = {});

  const std::string& name() const { return name_; }
  // Nothing for a pipe.
  std::optional<int64_t> file_size() const { return file_size_; }
  bool stopped() const { return should_stop_ && should_stop_(); }

  // The next `size` bytes, or fewer at the end. The view is valid until the next call.
  std::string_view peek(size_t size);
  // All bytes that have arrived, after waiting for `least` of them.
  std::string_view arrived(size_t least);
  void consume(size_t size) { buffer_.erase(0, size); }

  // The same bytes as a seekable file, for which a pipe is first read to its end. Nothing may be consumed.
  os::File to_file() &&;

 private:
  bool wait_for_bytes() const;
  bool read_more();

  os::File file_;
  std::string name_;
  std::function<bool()> should_stop_;
  std::optional<int64_t> file_size_;
  std::string buffer_;
  bool ended_ = false;
};

}  // namespace ingot::audio
