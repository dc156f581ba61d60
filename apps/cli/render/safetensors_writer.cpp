#include "cli/render/safetensors_writer.h"

#include "base/json.h"
#include "base/numeric.h"

namespace ingot::cli {

void SafetensorsWriter::write_all(const NamedTensors& tensors) {
  declare(tensors);
  for (const auto& [name, tensor] : tensors) append(tensor.bytes);
  commit();
}

void SafetensorsWriter::declare(const NamedTensors& tensors) {
  Json index = Json::Object{};
  int64_t start = 0;
  for (const auto& [name, tensor] : tensors) {
    const int64_t end = start + element_count(tensor.shape) * bytes_of(tensor.type);
    index.set(name, Json::Object{{"dtype", name_of(tensor.type)},
                                 {"shape", Json::list(tensor.shape)},
                                 {"data_offsets", Json::Array{start, end}}});
    start = end;
  }
  std::string header = index.dump();
  const uint64_t length = round_up(std::ssize(header), sizeof(length));
  header.resize(length, ' ');
  append(std::as_bytes(std::span(&length, 1)));
  append(as_bytes(header));
}

void SafetensorsWriter::append(Bytes bytes) {
  file_.write_at(size_, bytes);
  size_ += bytes.size();
}

}  // namespace ingot::cli
