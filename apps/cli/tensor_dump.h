#pragma once

#include <map>

#include "tasks/call/host_tensor.h"

namespace ingot::cli {

using NamedTensors = std::map<std::string, TensorView>;

// Commits the file.
void write_safetensors(AtomicFile& file, const NamedTensors& tensors);

// Collects float32 tensors for a safetensors file.
class TensorDump {
 public:
  explicit TensorDump(const Path& path) : file_(path) {}

  // Tensors of one name are joined along their first dimension.
  void append(std::string_view name, const Shape& shape, std::span<const float> values);
  void commit();

 private:
  struct Entry {
    Shape shape;
    std::vector<float> values;
  };

  AtomicFile file_;
  std::map<std::string, Entry> tensors_;
};

}  // namespace ingot::cli
