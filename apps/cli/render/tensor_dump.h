#pragma once

#include "cli/render/safetensors_writer.h"

namespace ingot::cli {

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

  SafetensorsWriter file_;
  std::map<std::string, Entry> tensors_;
};

}  // namespace ingot::cli
