#include "compiler/readers/tensor_source.h"

#include "base/error.h"
#include "quant/quantize.h"

namespace ingot {
namespace {

class FloatTensor : public TensorSource {
 public:
  FloatTensor(Shape shape, std::vector<float> values)
      : TensorSource(std::move(shape)), values_(std::move(values)) {}

  Format format() const override { return {}; }
  void read(int64_t row, PackedRow& into) const override {
    std::memcpy(into.codes.data(), &values_[row * columns()], columns() * sizeof(float));
  }
  void release() const override {}

 private:
  std::vector<float> values_;
};

class ConvertedTensor : public TensorSource {
 public:
  ConvertedTensor(Source source, Format format, std::string name)
      : TensorSource(source->shape()), source_(std::move(source)), format_(format), name_(std::move(name)) {}

  Format format() const override { return format_; }
  void read(int64_t row, PackedRow& into) const override {
    std::vector<float> values(columns());
    source_->read_floats(row, values);
    if (encode_row(values, format_, into)) return;
    refuse("row {} of {} holds a NaN or a number too large for {}. Check the checkpoint, or use --quant bf16",
           row, name_, format_.name());
  }
  void release() const override { source_->release(); }

 private:
  Source source_;
  Format format_;
  std::string name_;
};

class ComputedTensor : public TensorSource {
 public:
  using Compute = std::function<void(int64_t, std::span<float>)>;
  ComputedTensor(Shape shape, std::vector<Source> inputs, Compute compute)
      : TensorSource(std::move(shape)), inputs_(std::move(inputs)), compute_(std::move(compute)) {}

  Format format() const override { return {}; }
  void read(int64_t row, PackedRow& into) const override {
    std::vector<float> values(columns());
    compute_(row, values);
    std::ranges::copy(std::as_bytes(std::span(values)), into.codes.begin());
  }
  void release() const override {
    for (const Source& input : inputs_) input->release();
  }

 private:
  std::vector<Source> inputs_;
  Compute compute_;
};

class ReshapedTensor : public ComputedTensor {
 public:
  ReshapedTensor(const Source& source, Shape shape)
      : ComputedTensor(std::move(shape), {source},
                       [source](int64_t row, std::span<float> values) {
                         std::vector<float> own(source->columns());
                         for (int64_t done = 0, at = row * std::ssize(values); done < std::ssize(values);) {
                           source->read_floats((at + done) / source->columns(), own);
                           const int64_t skipped = (at + done) % source->columns();
                           const int64_t count =
                               std::min<int64_t>(std::ssize(own) - skipped, std::ssize(values) - done);
                           std::copy_n(own.begin() + skipped, count, values.begin() + done);
                           done += count;
                         }
                       }),
        source_(source) {}

  Source as_matrix() const override {
    return source_->shape().size() == 2 && source_->columns() == shape().back() ? source_
                                                                                : TensorSource::as_matrix();
  }

 private:
  Source source_;
};

class RestoredTensor : public ComputedTensor {
 public:
  explicit RestoredTensor(const Regrouped& stored)
      : ComputedTensor(stored.matrix->shape(), {stored.matrix},
                       [stored](int64_t row, std::span<float> values) {
                         std::vector<float> own(values.size());
                         stored.matrix->read_floats(row, own);
                         for (size_t i = 0; i < own.size(); ++i) values[(*stored.order)[i]] = own[i];
                       }),
        stored_(stored) {}

  // Only float32 holds a quantized matrix's numbers without its groups.
  Format default_format() const override {
    return stored_.matrix->format().is_quantized() ? Format{} : stored_.matrix->format();
  }
  std::string loss_as(Format chosen) const override {
    return stored_.matrix->format().is_quantized() ? loss_between("Reordered", {}, chosen) : "";
  }
  std::optional<Regrouped> regrouped() const override {
    return stored_.matrix->format().is_quantized() ? std::optional(stored_) : std::nullopt;
  }

 private:
  Regrouped stored_;
};

// The rows of some tensors in another order.
class RearrangedTensor : public TensorSource {
 public:
  // `order` counts through the rows of all the parts, one part after another.
  RearrangedTensor(std::vector<Source> parts, std::function<int64_t(int64_t)> order,
                   std::optional<int64_t> rows = {})
      : TensorSource(joint_shape(parts, rows)), parts_(std::move(parts)), order_(std::move(order)) {}

  Format format() const override { return are_alike_ ? parts_[0]->format() : Format(); }
  Format default_format() const override { return are_alike_ ? parts_[0]->default_format() : Format(); }
  void read(int64_t row, PackedRow& into) const override {
    const auto [part, its_row] = locate(row);
    if (are_alike_) return part->read(its_row, into);
    std::vector<float> values(columns());
    part->read_floats(its_row, values);
    std::ranges::copy(std::as_bytes(std::span(values)), into.codes.begin());
  }
  std::optional<Place> place_of(int64_t row) const override {
    const auto [part, its_row] = locate(row);
    return are_alike_ ? part->place_of(its_row) : std::nullopt;
  }
  std::optional<Regrouped> regrouped() const override {
    std::optional<Regrouped> found = parts_.size() == 1 ? parts_[0]->regrouped() : std::nullopt;
    if (found) found->matrix = permuted(found->matrix, order_, rows());
    return found;
  }
  std::string loss_as(Format chosen) const override {
    for (const Source& part : parts_) {
      if (std::string loss = part->loss_as(chosen); !loss.empty()) return loss;
    }
    return "";
  }
  void release() const override {
    for (const Source& part : parts_) part->release();
  }

 private:
  std::pair<const TensorSource*, int64_t> locate(int64_t row) const {
    row = order_(row);
    auto part = parts_.begin();
    for (; row >= (*part)->rows(); ++part) row -= (*part)->rows();
    return {part->get(), row};
  }

  static Shape joint_shape(const std::vector<Source>& parts, std::optional<int64_t> rows) {
    Shape shape = parts[0]->shape();
    for (const Source& part : std::span(parts).subspan(1)) {
      INGOT_ASSERT(part->columns() == parts[0]->columns());
      shape[0] += part->rows();
    }
    shape[0] = rows.value_or(shape[0]);
    return shape;
  }

  std::vector<Source> parts_;
  std::function<int64_t(int64_t)> order_;
  bool are_alike_ =
      parts_.size() == 1 || std::ranges::all_of(parts_, [&](const Source& part) {
        return part->format() == parts_[0]->format() && part->default_format() == parts_[0]->default_format();
      });
};

class SideBySideTensor : public TensorSource {
 public:
  explicit SideBySideTensor(std::vector<Source> parts)
      : TensorSource({parts[0]->rows(), parts[0]->columns() * std::ssize(parts)}), parts_(std::move(parts)) {}

  Format format() const override { return parts_[0]->format(); }
  void read(int64_t row, PackedRow& into) const override {
    const int64_t bytes = parts_[0]->columns() * format().bits() / 8;
    PackedRow piece(parts_[0]->packing());
    for (size_t index = 0; index < parts_.size(); ++index) {
      parts_[index]->read(row, piece);
      std::memcpy(into.codes.data() + index * bytes, piece.codes.data(), bytes);
    }
  }
  void release() const override {
    for (const Source& part : parts_) part->release();
  }

 private:
  std::vector<Source> parts_;
};

}  // namespace

void TensorSource::read_floats(int64_t row, std::span<float> into) const {
  PackedRow packed(packing());
  read(row, packed);
  decode_row(packed, format(), into);
}

std::vector<float> TensorSource::all_floats() const {
  std::vector<float> values(rows() * columns());
  for (int64_t row = 0; row < rows(); ++row)
    read_floats(row, std::span(values).subspan(row * columns(), columns()));
  return values;
}

Source TensorSource::as_matrix() const {
  const Shape flat{element_count(shape_) / shape_.back(), shape_.back()};
  return converted(from_floats(flat, all_floats()), default_format(), "a stacked tensor");
}

Source from_floats(Shape shape, std::vector<float> values) {
  INGOT_ASSERT(element_count(shape) == std::ssize(values));
  return std::make_shared<FloatTensor>(std::move(shape), std::move(values));
}

Source converted(Source source, Format format, std::string name) {
  if (source->format() == format) return source;
  return std::make_shared<ConvertedTensor>(std::move(source), format, std::move(name));
}

Source computed(Shape shape, std::vector<Source> inputs,
                std::function<void(int64_t, std::span<float>)> compute) {
  return std::make_shared<ComputedTensor>(std::move(shape), std::move(inputs), std::move(compute));
}

Source mapped(const Source& source, float (*function)(float)) {
  return computed(source->shape(), {source}, [=](int64_t row, std::span<float> values) {
    source->read_floats(row, values);
    std::ranges::transform(values, values.begin(), function);
  });
}

Source reshaped(Source source, Shape shape) {
  INGOT_ASSERT(element_count(shape) == element_count(source->shape()));
  return shape == source->shape() ? std::move(source)
                                  : std::make_shared<ReshapedTensor>(source, std::move(shape));
}

Source with_columns_restored(TensorSource::Regrouped stored) {
  if (std::ranges::is_sorted(*stored.order)) return std::move(stored.matrix);
  return std::make_shared<RestoredTensor>(stored);
}

Source concatenated(std::vector<Source> parts) {
  return std::make_shared<RearrangedTensor>(std::move(parts), std::identity());
}

Source interleaved(Source even, Source odd) {
  const int64_t half = even->rows();
  INGOT_ASSERT(odd->rows() == half);
  return permuted(concatenated({std::move(even), std::move(odd)}),
                  [half](int64_t row) { return row / 2 + row % 2 * half; });
}

Source side_by_side(std::vector<Source> parts) {
  INGOT_ASSERT(!parts[0]->format().is_quantized());
  return std::make_shared<SideBySideTensor>(std::move(parts));
}

Source permuted(Source source, std::function<int64_t(int64_t)> order, std::optional<int64_t> rows) {
  return std::make_shared<RearrangedTensor>(std::vector{std::move(source)}, std::move(order), rows);
}

Source rows_of(Source source, int64_t first, int64_t count, int64_t run, int64_t stride) {
  return permuted(
      std::move(source), [=](int64_t row) { return first + row / run * stride + row % run; }, count);
}

Source with_halves_apart(Source source, int64_t head_size, int64_t turned) {
  if (turned == 0) turned = head_size;
  if (turned % 2 != 0 || turned > head_size || source->shape().empty() || source->rows() % head_size != 0)
    return source;  // the model refuses its shape
  return permuted(std::move(source), [head_size, half = turned / 2](int64_t row) {
    const int64_t feature = row % head_size;
    return feature < 2 * half ? row - feature + feature % half * 2 + feature / half : row;
  });
}

std::string loss_between(std::string_view name, const Format& own, const Format& chosen) {
  if (chosen == own || chosen.encoding == Encoding::kF32) return "";
  return str("{} weights are {} to {}", name, chosen.is_quantized() ? "requantized" : "rounded",
             chosen.name());
}

bool have_equal_values(const TensorSource& a, const TensorSource& b) {
  constexpr int64_t kRowsBetweenReleases = 4096;
  if (&a == &b) return true;
  if (a.shape() != b.shape()) return false;
  std::vector<float> of_a(a.columns());
  std::vector<float> of_b(b.columns());
  for (int64_t row = 0; row < a.rows(); ++row) {
    a.read_floats(row, of_a);
    b.read_floats(row, of_b);
    if (of_a != of_b) return false;
    if ((a.rows() - 1 - row) % kRowsBetweenReleases != 0) continue;
    a.release();
    b.release();
  }
  return true;
}

std::optional<Encoding> integer_encoding(int64_t bits) {
  using enum Encoding;
  constexpr std::array kByBits = {kInt2, kInt3, kInt4, kInt5, kInt6, kInt7, kInt8};
  return bits >= 2 && bits <= 8 ? std::optional(kByBits[bits - 2]) : std::nullopt;
}

}  // namespace ingot
