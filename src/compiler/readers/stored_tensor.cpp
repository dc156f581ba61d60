#include "compiler/readers/stored_tensor.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/readers/gguf/gguf_blocks.h"
#include "ir/printer.h"
#include "quant/block.h"

namespace ingot {
namespace {

struct FloatType {
  std::string_view name;
  Encoding encoding;
};
constexpr FloatType kFloatTypes[] = {
    {"F32", Encoding::kF32}, {"F16", Encoding::kF16}, {"BF16", Encoding::kBF16}};

class MappedTensor : public TensorSource {
 public:
  MappedTensor(SharedFile file, Shape shape, Bytes bytes)
      : TensorSource(std::move(shape)), file_(std::move(file)), bytes_(bytes) {}

  void release() const override { file_->release(bytes_); }

 protected:
  const std::byte* at(int64_t offset) const { return bytes_.data() + offset; }
  const SharedFile& file() const { return file_; }
  Bytes bytes() const { return bytes_; }

 private:
  SharedFile file_;
  Bytes bytes_;
};

class StoredFloats : public MappedTensor {
 public:
  StoredFloats(SharedFile file, const TensorRecord& record, Bytes bytes, Format format)
      : MappedTensor(std::move(file), record.shape, bytes), format_(format), strides_(record.strides) {}

  Format format() const override { return format_; }
  void read(int64_t row, PackedRow& into) const override {
    const int64_t width = format_.bits() / 8, count = columns();
    if (strides_.empty()) {
      std::memcpy(into.codes.data(), at(row * count * width), count * width);
      return;
    }
    for (int64_t column = 0; column < count; ++column)
      std::memcpy(&into.codes[column * width], at(position(row, column) * width), width);
  }

  std::optional<Place> place_of(int64_t row) const override {
    if (!strides_.empty()) return std::nullopt;
    return Place{file().get(), at(row * columns() * format_.bits() / 8) - file()->bytes().data()};
  }

  std::optional<RawTensor> raw(const Source& self) const {
    const std::string_view type =
        std::ranges::find(kFloatTypes, format_.encoding, &FloatType::encoding)->name;
    return strides_.empty() ? std::optional(RawTensor{self, std::string(type), bytes()}) : std::nullopt;
  }

  Source as_matrix() const override {
    if (!strides_.empty()) return TensorSource::as_matrix();
    const TensorRecord flat{.shape = {element_count(shape()) / shape().back(), shape().back()}};
    return std::make_shared<StoredFloats>(file(), flat, bytes(), format_);
  }

 private:
  int64_t position(int64_t row, int64_t column) const {
    int64_t sum = row * strides_[0];
    for (size_t axis = strides_.size() - 1; axis > 0; --axis) {
      sum += column % shape()[axis] * strides_[axis];
      column /= shape()[axis];
    }
    return sum;
  }

  Format format_;
  Shape strides_;
};

class StoredBlocks : public MappedTensor {
 public:
  StoredBlocks(SharedFile file, Shape shape, Bytes bytes, const BlockType& type)
      : MappedTensor(std::move(file), std::move(shape), bytes), type_(type) {}

  Format format() const override { return type_.format; }
  std::string loss_as(Format chosen) const override { return loss_between(type_.name, type_.format, chosen); }

  void read(int64_t row, PackedRow& into) const override {
    const Format& own = type_.format;
    const int64_t blocks = columns() / type_.weights;
    std::byte* codes = into.codes.data();
    Factors factors;
    for (int64_t block = 0; block < blocks; ++block) {
      for (int index = 0; index < type_.weights / kBlock; ++index, codes += kBlock * own.bits() / 8)
        pack_block(type_.unpack(at((row * blocks + block) * type_.bytes), index, factors), own.encoding,
                   codes);
      own.has_factors() ? put_factors(factors, own, block, into) : put_grid(factors.shared, own, block, into);
    }
  }

 private:
  const BlockType& type_;
};

class UnreadableTensor : public TensorSource {
 public:
  UnreadableTensor(SharedFile file, TensorRecord record)
      : TensorSource(record.shape), file_(std::move(file)), record_(std::move(record)) {}

  Format format() const override { refuse_type(file_->path(), record_); }
  void read(int64_t /*row*/, PackedRow& /*into*/) const override { refuse_type(file_->path(), record_); }
  void release() const override {
    if (const std::optional<Bytes> own = bytes()) file_->release(*own);
  }

  std::optional<RawTensor> raw(const Source& self) const {
    const std::optional<Bytes> own = bytes();
    return own ? std::optional(RawTensor{self, record_.type, *own}) : std::nullopt;
  }

 private:
  std::optional<Bytes> bytes() const {
    const std::string& type = record_.type;
    const int width = type.ends_with("64") ? 8 : type.ends_with("32") ? 4 : type.ends_with("16") ? 2 : 1;
    const uint64_t size = element_count(shape()) * width;
    const Bytes whole = file_->bytes();
    if (!record_.strides.empty() || record_.size.value_or(size) != size || record_.offset > whole.size() ||
        size > whole.size() - record_.offset)
      return std::nullopt;
    return whole.subspan(record_.offset, size);
  }

  SharedFile file_;
  TensorRecord record_;
};

bool is_possible(const Shape& shape) {
  double elements = 1;
  for (const int64_t size : shape) elements *= static_cast<double>(std::max<int64_t>(size, 1));
  return shape.size() <= 2 * kMostAxes && elements < 1e13 &&
         std::ranges::all_of(shape, [](int64_t size) { return size >= 0; });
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

  if (const auto type = std::ranges::find(block_types(), record.type, &BlockType::name);
      type != block_types().end()) {
    const Bytes bytes = locate(elements / type->weights * type->bytes, type->weights);
    const Shape flat{element_count(std::span(record.shape).first(record.shape.size() - 1)),
                     record.shape.back()};
    return reshaped(std::make_shared<StoredBlocks>(file, flat, bytes, *type), record.shape);
  }
  const auto* type = std::ranges::find(kFloatTypes, record.type, &FloatType::name);
  if (type == std::end(kFloatTypes)) {
    // Callers make room by the shape before they read, and no type takes less than a bit a number.
    if (record.strides.empty() && elements / 8 > std::ssize(file->bytes()))
      refuse_truncated(*file, record.offset + elements / 8);
    return std::make_shared<UnreadableTensor>(std::move(file), std::move(record));
  }
  const Format format{type->encoding};
  const Bytes bytes =
      locate(record.strides.empty() ? elements * format.bits() / 8 : record.size.value_or(0), 1);
  return std::make_shared<StoredFloats>(file, record, bytes, format);
}

std::optional<RawTensor> raw_tensor(const Source& source) {
  if (const auto* floats = dynamic_cast<const StoredFloats*>(source.get())) return floats->raw(source);
  const auto* other = dynamic_cast<const UnreadableTensor*>(source.get());
  return other != nullptr ? other->raw(source) : std::nullopt;
}

bool is_readable_type(std::string_view type) {
  return std::ranges::count(kFloatTypes, type, &FloatType::name) +
             std::ranges::count(block_types(), type, &BlockType::name) >
         0;
}

void refuse_type(const Path& path, const TensorRecord& record) {
  std::string readable = "F32, F16, BF16";
  for (const BlockType& type : block_types()) readable += str(", {}", type.name);
  refuse(
      "{}: {:.200} is stored as {}, and Ingot reads {}. Use another quantization, or export the original "
      "checkpoint with --quant",
      path.string(), record.name, record.type, readable);
}

void check_repeats(double elements, double stored, std::string_view name) {
  constexpr double kMostRepeated = 1 << 24;
  if (elements <= stored + kMostRepeated) return;
  refuse(
      "the tensor {:.80} repeats {} numbers to make {}, and Ingot adds at most {}. Save it after "
      ".contiguous()",
      name, stored, elements, kMostRepeated);
}

void refuse_truncated(const MappedFile& file, uint64_t expected_size) {
  refuse("{}: is truncated: expected at least {} bytes, found {}. Download it again", file.path().string(),
         expected_size, file.bytes().size());
}

}  // namespace ingot
