#pragma once

#include <map>

#include "model/inputs.h"

namespace ingot::cli {

using NamedTensors = std::map<std::string, TensorView>;

// A safetensors file, which appears whole or not at all.
class SafetensorsWriter {
 public:
  explicit SafetensorsWriter(const Path& path) : file_(path) {}

  // Commits the file.
  void write_all(const NamedTensors& tensors);

  // For contents that come in parts: the names, types and shapes, and then the bytes in that order.
  void declare(const NamedTensors& tensors);
  void append(Bytes bytes);
  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  uint64_t size_ = 0;
};

}  // namespace ingot::cli
