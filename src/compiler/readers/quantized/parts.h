// The one description of a quantized matrix, which each tool's reader fills in.
#pragma once

#include <algorithm>
#include <set>

#include "compiler/readers/config.h"
#include "compiler/readers/stored_tensor.h"

namespace ingot {

struct QuantizedMatrix {
  Shape shape;        // with the columns last
  Format format;      // but for its group, which follows from the next
  int64_t group = 0;  // the columns that share a grid
  // Both take a row of all the leading dimensions together.
  std::function<void(int64_t row, std::span<uint8_t> codes)> codes;
  std::function<Grid(int64_t row, int64_t group)> grid;
  std::vector<int32_t> groups;  // of each column, if they are not runs
};

// The tensors of a checkpoint, as a reader turns some of them into matrices.
class Parts {
 public:
  Parts(Tensors& tensors, std::string method, std::string origin)
      : tensors_(tensors), method_(std::move(method)), origin_(std::move(origin)) {}

  // The names that end so, without that ending.
  std::vector<std::string> stems(std::string_view ending) const;
  bool has(const std::string& name) const { return tensors_.contains(name); }
  std::string type_of(const std::string& name) const;
  // Removes a part, which must have one of the types.
  RawTensor take(const std::string& name, std::initializer_list<std::string_view> types);
  RawTensor take_scales(const std::string& name) {
    return take(name, {"F16", "BF16", "F32", "U8", "F8_E8M0"});
  }
  // Each column's group, or none if there is no such tensor or it is unset.
  std::vector<int32_t> take_groups(const std::string& name);
  void drop(std::initializer_list<std::string_view> endings);
  // Refuses the parts that have been taken for this matrix, unless they `fit`.
  void expect(bool fit, const std::string& name) const;
  // The matrix of the parts that have been taken since the last one.
  Source join(const std::string& name, QuantizedMatrix matrix);
  void put(const std::string& name, Source source) { tensors_[name] = std::move(source); }
  void add(const std::string& name, QuantizedMatrix matrix) { put(name, join(name, std::move(matrix))); }
  // GPTQ gives every linear a bias, of zeros if the model has none.
  void spare_if_zero(const std::string& name);

  std::set<std::string> spare;

 private:
  Tensors& tensors_;
  std::string method_;
  std::string origin_;
  std::vector<Source> taken_;
};

ScaleType scale_type_of(const RawTensor& scales);
float scale_at(const RawTensor& scales, int64_t index);
// All dimensions but the last.
int64_t leading_rows(const Shape& shape);
Shape with_columns(Shape shape, int64_t columns);

// Field `index` of a stream of `bits` each, the lowest first, whose words lie `stride` bytes apart.
inline int field_at(const std::byte* words, int64_t index, int bits, int64_t stride = 4) {
  const int64_t first = index * bits;
  uint64_t both = load<uint32_t>(words + first / 32 * stride);
  if (first % 32 + bits > 32) both |= uint64_t{load<uint32_t>(words + (first / 32 + 1) * stride)} << 32;
  return static_cast<int>(both >> (first % 32) & ((1U << bits) - 1));
}

// Codes that lie in each row as such a stream of whole words. `addend` is added to each.
decltype(QuantizedMatrix::codes) streamed_codes(const RawTensor& packed, int64_t rows, int bits,
                                                int addend = 0);
// Codes of `format`, in groups that share one scale each. `packed` and `scales` have the same rows.
QuantizedMatrix scaled_stream(Parts& parts, const std::string& name, const RawTensor& packed,
                              const RawTensor& scales, Format format, int64_t group, int addend = 0);

// Each refuses the settings that it cannot read, and without any tensors does nothing more.
void join_gptq(const Config& settings, Parts& parts);
void join_awq(const Config& settings, Parts& parts);
void join_compressed_tensors(const Config& settings, Parts& parts);
void join_fp8(const Config& settings, Parts& parts);
void join_mxfp4(const Config& settings, Parts& parts);
void join_mlx(const Config& settings, Parts& parts);

}  // namespace ingot
