#include "compiler/readers/stored_tensor.h"

#include <algorithm>

#include "base/error.h"
#include "ir/printer.h"

namespace ingot {
namespace {

struct StoredType {
  std::string_view name;
  Format format;
};

// GGUF's blocks of 32 hold the same numbers as ours: a scale, perhaps an offset, then the codes.
constexpr StoredType kTypes[] = {
    {"F32", {Encoding::kF32}},
    {"F16", {Encoding::kF16}},
    {"BF16", {Encoding::kBF16}},
    {"Q4_0", {Encoding::kInt4}},
    {"Q4_1", {.encoding = Encoding::kInt4, .offsets = true}},
    {"Q8_0", {Encoding::kInt8}},
};

int64_t stored_bytes(Format format, int64_t elements) {
  const int64_t block_extras = format.is_integer() ? (format.offsets ? 4 : 2) : 0;
  return elements * format.bits() / 8 + elements / kBlock * block_extras;
}

void split_blocks(const std::byte* from, Format format, PackedRow& into) {
  const size_t code_bytes = kBlock * format.bits() / 8;
  for (size_t block = 0; block < into.scales.size(); ++block) {
    into.scales[block] = load<uint16_t>(from);
    from += sizeof(uint16_t);
    if (format.offsets) {
      into.offsets[block] = load<uint16_t>(from);
      from += sizeof(uint16_t);
    }
    std::memcpy(&into.codes[block * code_bytes], from, code_bytes);
    from += code_bytes;
  }
  if (format.encoding != Encoding::kInt8) return;
  for (std::byte& code : into.codes) code ^= std::byte{0x80};  // from two's complement to a zero point of 128
}

class StoredTensor : public TensorSource {
 public:
  StoredTensor(SharedFile file, Shape shape, Format format, Bytes bytes)
      : TensorSource(std::move(shape)), file_(std::move(file)), format_(format), bytes_(bytes) {}

  Format format() const override { return format_; }
  void read(int64_t row, PackedRow& into) const override {
    const int64_t row_bytes = stored_bytes(format_, columns());
    const std::byte* from = bytes_.data() + row * row_bytes;
    if (format_.is_integer()) {
      split_blocks(from, format_, into);
    } else {
      std::memcpy(into.codes.data(), from, row_bytes);
    }
  }
  void release() const override { file_->release(bytes_); }

 private:
  SharedFile file_;
  Format format_;
  Bytes bytes_;
};

class UnreadableTensor : public TensorSource {
 public:
  UnreadableTensor(Path path, TensorRecord record)
      : TensorSource(record.shape), path_(std::move(path)), record_(std::move(record)) {}

  Format format() const override { report(); }
  void read(int64_t /*row*/, PackedRow& /*into*/) const override { report(); }
  void release() const override {}

 private:
  [[noreturn]] void report() const {
    refuse(
        "{}: {} is stored as {}, and Ingot reads F32, F16, BF16, Q4_0, Q4_1 and Q8_0. Export the original "
        "checkpoint with --quant instead",
        path_.string(), record_.name, record_.type);
  }

  Path path_;
  TensorRecord record_;
};

bool is_possible(const Shape& shape) {
  double elements = 1;
  for (const int64_t size : shape) elements *= static_cast<double>(std::max<int64_t>(size, 1));
  return elements < 1e13 && std::ranges::all_of(shape, [](int64_t size) { return size >= 0; });
}

}  // namespace

Source stored_tensor(SharedFile file, TensorRecord record) {
  const auto refuse_shape = [&] {
    refuse("{}: the bytes of {} do not fit its type {} and shape {}. Download the file again",
           file->path().string(), record.name, record.type, to_string(record.shape));
  };
  if (!is_possible(record.shape)) refuse_shape();
  const auto* type = std::ranges::find(kTypes, record.type, &StoredType::name);
  if (type == std::end(kTypes)) return std::make_shared<UnreadableTensor>(file->path(), std::move(record));

  if (type->format.is_integer() && (record.shape.size() < 2 || record.shape.back() % kBlock != 0))
    refuse_shape();
  const auto size = static_cast<uint64_t>(stored_bytes(type->format, element_count(record.shape)));
  if (record.size.value_or(size) != size) refuse_shape();
  const Bytes whole = file->bytes();
  if (record.offset > whole.size() || size > whole.size() - record.offset)
    refuse_truncated(*file, record.offset + size);
  return std::make_shared<StoredTensor>(std::move(file), std::move(record.shape), type->format,
                                        whole.subspan(record.offset, size));
}

void refuse_truncated(const MappedFile& file, uint64_t expected_size) {
  refuse("{}: is truncated: expected at least {} bytes, found {}. Download it again", file.path().string(),
         expected_size, file.bytes().size());
}

}  // namespace ingot
