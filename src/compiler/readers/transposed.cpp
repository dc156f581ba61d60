#include "compiler/readers/transposed.h"

#include <cstring>
#include <mutex>

namespace ingot {
namespace {

class TransposedTensor : public TensorSource {
 public:
  explicit TransposedTensor(Source source)
      : TensorSource({source->columns(), source->rows()}), source_(std::move(source)) {}

  Format format() const override { return {}; }
  void read(int64_t row, PackedRow& into) const override {
    const Values values = load();
    for (int64_t column = 0; column < columns(); ++column) {
      std::memcpy(&into.codes[column * sizeof(float)], &(*values)[column * rows() + row], sizeof(float));
    }
  }
  void release() const override {
    const std::scoped_lock lock(mutex_);
    values_.reset();
    source_->release();
  }

 private:
  using Values = std::shared_ptr<const std::vector<float>>;

  Values load() const {
    const std::scoped_lock lock(mutex_);
    if (!values_) values_ = std::make_shared<std::vector<float>>(source_->all_floats());
    return values_;
  }

  Source source_;
  mutable std::mutex mutex_;
  mutable Values values_;
};

}  // namespace

Source transposed(Source matrix) { return std::make_shared<TransposedTensor>(std::move(matrix)); }

}  // namespace ingot
