// Tensors that are read a row at a time, and only while the file is being written. Export so needs little
// memory, however large the checkpoint.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ir/type.h"
#include "quant/packing.h"

namespace ingot {

// A row is one index of the first dimension, so each number of a vector is a row.
class TensorSource {
 public:
  explicit TensorSource(Shape shape) : shape_(std::move(shape)) {}
  virtual ~TensorSource() = default;

  const Shape& shape() const { return shape_; }
  int64_t rows() const { return shape_.empty() ? 1 : shape_[0]; }
  int64_t columns() const { return shape_.empty() ? 1 : element_count(std::span(shape_).subspan(1)); }
  Packing packing(Layout layout = Layout::kRows) const { return {format(), layout, rows(), columns()}; }

  // The format in which read() gives rows.
  virtual Format format() const = 0;
  // What to store it as unless told otherwise. It differs where the checkpoint's format is none of ours.
  virtual Format default_format() const { return format(); }
  // `into` was made for packing(). May be called from several threads at once.
  virtual void read(int64_t row, PackedRow& into) const = 0;
  // As read(), in default_format(). Returns false unless that can keep the checkpoint's own codes.
  virtual bool read_codes(int64_t /*row*/, PackedRow& /*into*/) const { return false; }
  // What the user should know about storing it as `chosen`, if it is quantized already and would change.
  virtual std::string loss_as(Format /*chosen*/) const { return ""; }
  // Gives back the mapped pages that reading has touched.
  virtual void release() const = 0;

  // The same numbers, with all dimensions but the last as one. A tensor that cannot give such rows from where
  // it lies is read into memory.
  virtual std::shared_ptr<const TensorSource> as_matrix() const;

  void read_floats(int64_t row, std::span<float> into) const;
  std::vector<float> all_floats() const;

 private:
  Shape shape_;
};

using Source = std::shared_ptr<const TensorSource>;

Source from_floats(Shape shape, std::vector<float> values);

// The same numbers, rounded to `format`. Reading refuses one that does not fit, under the tensor's `name`.
Source converted(Source source, Format format, std::string name);

// The parts of these two have one format and one width.
Source concatenated(std::vector<Source> parts);
Source interleaved(Source even, Source odd);
// Joins the columns of float matrices that have one format and one shape.
Source side_by_side(std::vector<Source> parts);

// Row i is the source's row order(i). With `rows`, there are only so many.
Source permuted(Source source, std::function<int64_t(int64_t)> order, std::optional<int64_t> rows = {});

// Reorders the queries or keys of a RoPE that turns the pairs (2i, 2i + 1) of a head, for one that turns
// (i, i + head_size / 2).
Source with_halves_apart(Source source, int64_t head_size);

bool have_equal_values(const TensorSource& a, const TensorSource& b);

}  // namespace ingot
