// Tensors that lie in a mapped checkpoint.
#pragma once

#include <map>

#include "base/file.h"
#include "compiler/readers/tensor_source.h"

namespace ingot {

using Tensors = std::map<std::string, Source>;
using SharedFile = std::shared_ptr<const MappedFile>;

struct TensorRecord {
  std::string name;
  std::string type;  // as safetensors and GGUF spell it: F32, BF16, Q4_K and so on
  Shape shape;
  uint64_t offset = 0;           // from the start of the file
  std::optional<uint64_t> size;  // in bytes, if the file states it
  Shape strides;  // in elements, if it is not row-major; `size` then covers all that they reach
};

// Refuses a tensor that reaches beyond the file. One of another type is refused only when its format is asked
// for, since checkpoints hold counters and masks that no model reads.
Source stored_tensor(SharedFile file, TensorRecord record);

// A tensor as it lies in its file, for the parts of a quantized matrix.
struct RawTensor {
  Source owner;
  std::string type;
  Bytes bytes;

  const Shape& shape() const { return owner->shape(); }
};
// Nothing unless it is row-major, of whole bytes for each number, and as large as its shape says.
std::optional<RawTensor> raw_tensor(const Source& source);

bool is_readable_type(std::string_view type);
[[noreturn]] void refuse_type(const Path& path, const TensorRecord& record);

// With strides of zero, a few `stored` numbers can stand for more than memory holds.
void check_repeats(double elements, double stored, std::string_view name);

[[noreturn]] void refuse_truncated(const MappedFile& file, uint64_t expected_size);

}  // namespace ingot
