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

// llama.cpp's Q4_0 files keep their output head in this type. Its groups of 16 have no equal among our
// formats.
class Q6KTensor : public TensorSource {
 public:
  struct Block {
    static constexpr int kWeights = 256;
    uint8_t low_bits[kWeights / 2];
    uint8_t high_bits[kWeights / 4];
    int8_t group_scales[kWeights / 16];
    uint16_t scale;
  };

  Q6KTensor(SharedFile file, Shape shape, Bytes bytes)
      : TensorSource(std::move(shape)), file_(std::move(file)), bytes_(bytes) {}

  Format format() const override { return {Encoding::kF32}; }
  Format default_format() const override { return {Encoding::kInt8}; }
  void read(int64_t row, PackedRow& into) const override {
    const int64_t blocks = columns() / Block::kWeights;
    std::byte* out = into.codes.data();
    for (int64_t index = row * blocks; index < (row + 1) * blocks; ++index) {
      const auto block = load<Block>(bytes_.data() + index * sizeof(Block));
      const float scale = from_f16(block.scale);
      for (int i = 0; i < Block::kWeights; ++i, out += sizeof(float)) {
        const int half = i / 128;
        const int quarter = i / 32 % 4;
        const int low = block.low_bits[half * 64 + i % 64] >> (quarter / 2 * 4) & 15;
        const int high = block.high_bits[half * 32 + i % 32] >> (quarter * 2) & 3;
        const int8_t group_scale = block.group_scales[i / 16];
        store(out, scale * static_cast<float>(group_scale) * static_cast<float>((high << 4 | low) - 32));
      }
    }
  }
  void release() const override { file_->release(bytes_); }

 private:
  SharedFile file_;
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
        "{}: {} is stored as {}, and Ingot reads F32, F16, BF16, Q4_0, Q4_1, Q6_K and Q8_0. Export the "
        "original checkpoint with --quant instead",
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
  const int64_t elements = element_count(record.shape);
  const auto locate = [&](uint64_t size, int64_t block) {
    if (block > 1 && (record.shape.size() < 2 || record.shape.back() % block != 0)) refuse_shape();
    if (record.size.value_or(size) != size) refuse_shape();
    const Bytes whole = file->bytes();
    if (record.offset > whole.size() || size > whole.size() - record.offset) {
      refuse_truncated(*file, record.offset + size);
    }
    return whole.subspan(record.offset, size);
  };

  if (record.type == "Q6_K") {
    using Block = Q6KTensor::Block;
    const Bytes bytes = locate(elements / Block::kWeights * sizeof(Block), Block::kWeights);
    return std::make_shared<Q6KTensor>(file, record.shape, bytes);
  }
  const auto* type = std::ranges::find(kTypes, record.type, &StoredType::name);
  if (type == std::end(kTypes)) return std::make_shared<UnreadableTensor>(file->path(), std::move(record));
  const Bytes bytes = locate(stored_bytes(type->format, elements), type->format.is_integer() ? kBlock : 1);
  return std::make_shared<StoredTensor>(file, record.shape, type->format, bytes);
}

void refuse_truncated(const MappedFile& file, uint64_t expected_size) {
  refuse("{}: is truncated: expected at least {} bytes, found {}. Download it again", file.path().string(),
         expected_size, file.bytes().size());
}

}  // namespace ingot
