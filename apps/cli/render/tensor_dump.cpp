#include "cli/render/tensor_dump.h"

#include "base/error.h"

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
  file_.write_all(all);
}

}  // namespace ingot::cli
