#include "cli/tensor_dump.h"

#include "base/error.h"
#include "base/json.h"
#include "base/numeric.h"

namespace ingot::cli {

void TensorDump::append(std::string_view name, const Shape& shape, std::span<const float> values) {
  INGOT_ASSERT(!shape.empty());
  const auto [position, is_new] = tensors_.try_emplace(std::string(name), Entry{shape});
  Entry& entry = position->second;
  if (!is_new) entry.shape[0] += shape[0];
  entry.values.insert(entry.values.end(), values.begin(), values.end());
  INGOT_ASSERT(element_count(entry.shape) == std::ssize(entry.values));
}

void TensorDump::commit() {
  NamedTensors all;
  for (const auto& [name, entry] : tensors_)
    all[name] = {ElementType::kF32, entry.shape, std::as_bytes(std::span(entry.values))};
  write_safetensors(file_, all);
}

void write_safetensors(AtomicFile& file, const NamedTensors& tensors) {
  Json index = Json::Object{};
  size_t size = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t end = size + tensor.bytes.size();
    index.set(name, Json::Object{{"dtype", name_of(tensor.type)},
                                 {"shape", Json::list(tensor.shape)},
                                 {"data_offsets", Json::Array{size, end}}});
    size = end;
  }
  std::string header = index.dump();
  const uint64_t length = round_up(std::ssize(header), sizeof(length));
  header.resize(length, ' ');

  uint64_t offset = 0;
  const auto write = [&](Bytes bytes) {
    file.write_at(offset, bytes);
    offset += bytes.size();
  };
  write(std::as_bytes(std::span(&length, 1)));
  write(as_bytes(header));
  for (const auto& [name, tensor] : tensors) write(tensor.bytes);
  file.commit();
}

}  // namespace ingot::cli
