#include "compiler/pt2/graph/constants.h"

#include <mutex>

#include "backends/reference/reference_backend.h"

namespace ingot::pt2 {
namespace {

class ArchivedTensor : public TensorSource {
 public:
  ArchivedTensor(StoredTensor tensor, Shape shape, std::string name)
      : TensorSource(std::move(shape)), tensor_(std::move(tensor)), name_(std::move(name)) {}

  Format format() const override { return format_of(tensor_.view.type); }
  void read(int64_t row, PackedRow& into) const override {
    const ElementType type = tensor_.view.type;
    const int64_t size = columns() * bytes_of(type);
    const Bytes bytes = tensor_.view.bytes.subspan(row * size, size);
    if (is_real(type) && type != ElementType::kF64) {
      std::ranges::copy(bytes, into.codes.begin());
    } else {
      std::ranges::copy(to_computed(type, bytes, name_), into.codes.begin());
    }
  }
  void release() const override {}

 private:
  StoredTensor tensor_;
  std::string name_;
};

class ExportedTensor : public TensorSource {
 public:
  ExportedTensor(std::shared_ptr<const Artifact> artifact, size_t weight)
      : TensorSource(artifact->module().weights[weight].shape),
        packing_(artifact->module().weights[weight].packing),
        bytes_(artifact->weights()[weight]),
        artifact_(std::move(artifact)) {}

  Format format() const override { return packing_ ? packing_->format : Format{}; }
  void read(int64_t row, PackedRow& into) const override {
    if (packing_) return get_row({*packing_, bytes_.data()}, row, into);
    std::ranges::copy(bytes_.subspan(row * columns() * kElementBytes, columns() * kElementBytes),
                      into.codes.begin());
  }
  void release() const override {}

 private:
  std::optional<Packing> packing_;
  Bytes bytes_;
  std::shared_ptr<const Artifact> artifact_;
};

// Holds all its numbers from the first read until the next release.
class LazyTensor : public TensorSource {
 public:
  LazyTensor(Shape shape, std::function<std::vector<float>()> compute)
      : TensorSource(std::move(shape)), compute_(std::move(compute)) {}

  Format format() const override { return {}; }
  void read(int64_t row, PackedRow& into) const override {
    const std::scoped_lock lock(mutex_);
    if (values_.empty()) values_ = compute_();
    std::memcpy(into.codes.data(), &values_[row * columns()], columns() * sizeof(float));
  }
  void release() const override {
    const std::scoped_lock lock(mutex_);
    values_ = std::vector<float>();
  }

 private:
  std::function<std::vector<float>()> compute_;
  mutable std::mutex mutex_;
  mutable std::vector<float> values_;
};

}  // namespace

std::vector<std::vector<float>> compute(const Draft& draft, const Call& call) {
  std::vector<std::vector<float>> contents;
  std::vector<Bytes> weights;
  weights.reserve(draft.sources.size());
  for (const Source& source : draft.sources)
    weights.push_back(std::as_bytes(std::span(contents.emplace_back(source->all_floats()))));
  const std::unique_ptr<Backend> backend = make_reference_backend();
  Instance instance(*backend, draft.module, weights, {});
  Executable executable(instance, draft.module.functions[0]);
  std::vector<std::vector<float>> results;
  for (const Tensor& result : executable.run(call)) results.push_back(read_floats(*backend, result));
  return results;
}

Format format_of(ElementType type) {
  return {type == ElementType::kF16    ? Encoding::kF16
          : type == ElementType::kBF16 ? Encoding::kBF16
                                       : Encoding::kF32};
}

Source stored_source(StoredTensor tensor, Shape shape, std::string name) {
  INGOT_ASSERT(element_count(shape) * bytes_of(tensor.view.type) == std::ssize(tensor.view.bytes));
  return std::make_shared<ArchivedTensor>(std::move(tensor), std::move(shape), std::move(name));
}

Source exported_source(std::shared_ptr<const Artifact> artifact, size_t weight) {
  return std::make_shared<ExportedTensor>(std::move(artifact), weight);
}

Source computed_source(Draft draft, Shape shape) {
  return std::make_shared<LazyTensor>(std::move(shape),
                                      [draft = std::move(draft)] { return std::move(compute(draft)[0]); });
}

Source with_scaled_rows(const Source& matrix, Source factors, const std::string& name) {
  const auto scaled = [matrix, factors = std::move(factors)] {
    std::vector<float> values = matrix->all_floats();
    matrix->release();
    const std::vector<float> scales = factors->all_floats();
    const size_t columns = matrix->columns();
    for (size_t index = 0; index < values.size(); ++index) values[index] *= scales[index / columns];
    return values;
  };
  return converted(std::make_shared<LazyTensor>(matrix->shape(), scaled), matrix->format(), name);
}

}  // namespace ingot::pt2
