#pragma once

#include "base/file.h"

namespace ingot::cli {

// A safetensors file with one float32 tensor, `logits`, written as its rows arrive.
class LogitsFile {
 public:
  LogitsFile(const Path& path, int64_t tokens, int64_t vocabulary);

  void append(std::span<const float> rows) { write(std::as_bytes(rows)); }
  void commit() { file_.commit(); }

 private:
  void write(Bytes bytes);

  AtomicFile file_;
  uint64_t size_ = 0;
};

}  // namespace ingot::cli
