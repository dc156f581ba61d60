// Tensors that are read a row at a time, and only while the file is being written. Export so needs little
// memory, however large the checkpoint.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/file.h"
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
  // What the user should know about storing it as `chosen`, if it is quantized already and would change.
  virtual std::string loss_as(Format /*chosen*/) const { return ""; }
  // Gives back the mapped pages that reading has touched.
  virtual void release() const = 0;

  // Where a row lies in a mapped file, if it does so just as read() gives it.
  struct Place {
    const MappedFile* file = nullptr;
    int64_t offset = 0;
  };
  virtual std::optional<Place> place_of(int64_t /*row*/) const { return std::nullopt; }

  // The same numbers, with all dimensions but the last as one. A tensor that cannot give such rows from where
  // it lies is read into memory.
  virtual std::shared_ptr<const TensorSource> as_matrix() const;

  // A quantized matrix whose groups are not runs of its columns is read as floats. This is the matrix that
  // keeps its codes: its column i is this one's column order[i].
  struct Regrouped {
    std::shared_ptr<const TensorSource> matrix;
    std::shared_ptr<const std::vector<int32_t>> order;
  };
  virtual std::optional<Regrouped> regrouped() const { return std::nullopt; }

  void read_floats(int64_t row, std::span<float> into) const;
  std::vector<float> all_floats() const;

 private:
  Shape shape_;
};

using Source = std::shared_ptr<const TensorSource>;

Source from_floats(Shape shape, std::vector<float> values);

// The same numbers, rounded to `format`. Reading refuses one that does not fit, under the tensor's `name`.
Source converted(Source source, Format format, std::string name);

// Rows of float32 that `compute` works out from `inputs`.
Source computed(Shape shape, std::vector<Source> inputs,
                std::function<void(int64_t, std::span<float>)> compute);
Source mapped(const Source& source, float (*function)(float));
// The same numbers in another shape. If only the leading dimensions change, as_matrix() keeps their format.
Source reshaped(Source source, Shape shape);
// The matrix that `stored` describes.
Source with_columns_restored(TensorSource::Regrouped stored);
// The parts of these two have one width. If their formats differ, the rows are read as float32.
Source concatenated(std::vector<Source> parts);
Source interleaved(Source even, Source odd);
// Joins the columns of float matrices that have one format and one shape.
Source side_by_side(std::vector<Source> parts);

// Row i is the source's row order(i). With `rows`, there are only so many.
Source permuted(Source source, std::function<int64_t(int64_t)> order, std::optional<int64_t> rows = {});

// `count` rows in runs of `run`, which start `stride` apart from row `first` on.
Source rows_of(Source source, int64_t first, int64_t count, int64_t run = INT64_MAX, int64_t stride = 0);
// Reorders the queries or keys of a RoPE that turns the pairs (2i, 2i + 1) of a head, for one that turns
// (i, i + turned / 2). With 0, the whole head turns.
Source with_halves_apart(Source source, int64_t head_size, int64_t turned = 0);
// What to tell of quantized weights, of the type `name` and the format `own`, that are stored as `chosen`.
std::string loss_between(std::string_view name, const Format& own, const Format& chosen);

bool have_equal_values(const TensorSource& a, const TensorSource& b);

// The encoding of unsigned codes of 2 to 8 bits.
std::optional<Encoding> integer_encoding(int64_t bits);

}  // namespace ingot
