#include "compiler/readers/quantized/parts.h"

#include <numeric>

#include "base/error.h"
#include "base/strings.h"
#include "quant/block.h"

namespace ingot {
namespace {

class JoinedTensor : public TensorSource {
 public:
  using Order = std::shared_ptr<const std::vector<int32_t>>;

  JoinedTensor(QuantizedMatrix matrix, Order order, std::vector<Source> parts, std::string method)
      : TensorSource({leading_rows(matrix.shape), matrix.shape.back()}),
        matrix_(std::move(matrix)),
        order_(std::move(order)),
        parts_(std::move(parts)),
        method_(std::move(method)) {}

  Format format() const override { return matrix_.format; }
  std::string loss_as(Format chosen) const override { return loss_between(method_, matrix_.format, chosen); }
  void release() const override {
    for (const Source& part : parts_) part->release();
  }

  void read(int64_t row, PackedRow& into) const override {
    const Format& own = matrix_.format;
    const int64_t count = columns();
    std::vector<uint8_t> codes(count);
    matrix_.codes(row, codes);
    for (int64_t first = 0; first < count; first += kBlock) {
      BlockCodes block{};
      for (int64_t i = first; i < std::min(first + kBlock, count); ++i)
        block[i - first] = codes[order_ ? (*order_)[i] : i];
      pack_block(block, own.encoding, &into.codes[first * own.bits() / 8]);
    }
    for (int64_t first = 0; first < count; first += own.group)
      put_grid(matrix_.grid(row, first / matrix_.group), own, first / own.group, into);
  }

 private:
  QuantizedMatrix matrix_;
  Order order_;
  std::vector<Source> parts_;
  std::string method_;
};

}  // namespace

std::vector<std::string> Parts::stems(std::string_view ending) const {
  std::vector<std::string> found;
  for (const auto& [name, source] : tensors_) {
    if (name.ends_with(ending)) found.push_back(name.substr(0, name.size() - ending.size()));
  }
  return found;
}

std::string Parts::type_of(const std::string& name) const {
  const std::optional<RawTensor> raw = has(name) ? raw_tensor(tensors_.at(name)) : std::nullopt;
  return raw ? raw->type : "";
}

RawTensor Parts::take(const std::string& name, std::initializer_list<std::string_view> types) {
  const std::optional<RawTensor> raw = has(name) ? raw_tensor(tensors_.at(name)) : std::nullopt;
  if (!raw || raw->bytes.empty() || std::ranges::count(types, raw->type) == 0) {
    refuse("{}: expected {} to have the tensor {:.200} as {}, found {}. Download the checkpoint again",
           origin_, method_, name, ingot::join({types.begin(), types.end()}, " or "),
           raw && !raw->bytes.empty() ? raw->type : "none that is whole");
  }
  tensors_.erase(name);
  taken_.push_back(raw->owner);
  return *raw;
}

std::vector<int32_t> Parts::take_groups(const std::string& name) {
  if (!has(name)) return {};
  const RawTensor stored = take(name, {"I32", "I64"});
  std::vector<int32_t> groups(element_count(stored.shape()));
  for (size_t i = 0; i < groups.size(); ++i)
    groups[i] = load<int32_t>(&stored.bytes[i * (stored.type == "I64" ? 8 : 4)]);
  return groups[0] == -1 ? std::vector<int32_t>() : groups;
}

void Parts::drop(std::initializer_list<std::string_view> endings) {
  for (const std::string_view ending : endings)
    std::erase_if(tensors_, [&](const auto& tensor) { return tensor.first.ends_with(ending); });
}

void Parts::expect(bool fit, const std::string& name) const {
  if (fit) return;
  refuse(
      "{}: the parts of {:.200} do not fit each other, or the settings of {}. Download the checkpoint again",
      origin_, name, method_);
}

Source Parts::join(const std::string& name, QuantizedMatrix matrix) {
  const Shape shape = matrix.shape;
  const int64_t columns = shape.back();
  // The largest of our groups that lies within theirs, and needs no padding.
  const int64_t padded = round_up(columns, kBlock);
  matrix.format.group =
      static_cast<int>(std::gcd(std::gcd(padded, int64_t{256}), matrix.group < columns ? matrix.group : 0));
  if (!matrix.format.is_valid()) {
    refuse(
        "{}: {:.200} has groups of {} in {}, and Ingot reads multiples of 16 under scales of the usual "
        "types. Use another quantization",
        origin_, name, matrix.group, method_);
  }
  std::shared_ptr<std::vector<int32_t>> order;
  if (const std::vector<int32_t> groups = std::move(matrix.groups); !groups.empty()) {
    expect(std::ssize(groups) == columns, name);
    order = std::make_shared<std::vector<int32_t>>(columns);
    std::iota(order->begin(), order->end(), 0);
    std::ranges::stable_sort(*order, {}, [&](int32_t column) { return groups[column]; });
    for (int64_t i = 0; i < columns; ++i) expect(groups[(*order)[i]] == i / matrix.group, name);
    if (std::ranges::is_sorted(*order)) order.reset();
  }
  const Source joined =
      std::make_shared<JoinedTensor>(std::move(matrix), order, std::exchange(taken_, {}), method_);
  return reshaped(order ? with_columns_restored({joined, order}) : joined, shape);
}

void Parts::spare_if_zero(const std::string& name) {
  if (has(name) && std::ranges::all_of(tensors_.at(name)->all_floats(), [](float each) { return each == 0; }))
    spare.insert(name);
}

ScaleType scale_type_of(const RawTensor& scales) {
  using enum ScaleType;
  return scales.type == "F16" ? kF16 : scales.type == "BF16" ? kBF16 : scales.type == "F32" ? kF32 : kE8M0;
}

float scale_at(const RawTensor& scales, int64_t index) {
  const Format format{.scale_type = scale_type_of(scales)};
  return get_scale(&scales.bytes[index * format.scale_bytes()], format.scale_type);
}

int64_t leading_rows(const Shape& shape) {
  return shape.empty() ? 1 : element_count(std::span(shape).first(shape.size() - 1));
}

Shape with_columns(Shape shape, int64_t columns) {
  shape.back() = columns;
  return shape;
}

decltype(QuantizedMatrix::codes) streamed_codes(const RawTensor& packed, int64_t rows, int bits, int addend) {
  return [bytes = packed.bytes, row_bytes = std::ssize(packed.bytes) / rows, bits, addend](
             int64_t row, std::span<uint8_t> codes) {
    const std::byte* start = &bytes[row * row_bytes];
    for (int64_t i = 0; i < std::ssize(codes); ++i)
      codes[i] = static_cast<uint8_t>(
          addend + (bits == 8 ? std::to_integer<int>(start[i]) : field_at(start, i, bits)));
  };
}

QuantizedMatrix scaled_stream(Parts& parts, const std::string& name, const RawTensor& packed,
                              const RawTensor& scales, Format format, int64_t group, int addend) {
  parts.expect(scales.shape().size() >= 2 && group % 8 == 0, name);
  const int64_t rows = leading_rows(scales.shape()), groups = scales.shape().back();
  const int64_t row_bytes = std::ssize(packed.bytes) / rows;
  parts.expect(std::ssize(packed.bytes) == rows * row_bytes && row_bytes % 4 == 0 &&
                   row_bytes * 8 % (group * format.bits()) == 0 &&
                   row_bytes * 8 / (group * format.bits()) == groups,
               name);
  format.scale_type = scale_type_of(scales);
  return {.shape = with_columns(scales.shape(), groups * group),
          .format = format,
          .group = group,
          .codes = streamed_codes(packed, rows, format.bits(), addend),
          .grid = [=](int64_t row, int64_t index) { return Grid{scale_at(scales, row * groups + index)}; }};
}

}  // namespace ingot
