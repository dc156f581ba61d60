#include "compiler/readers/lora/low_rank.h"

#include <cmath>
#include <cstring>
#include <map>
#include <mutex>

namespace ingot {
namespace {

// A tensor whose rows are another's, changed.
class AdaptedTensor : public TensorSource {
 public:
  explicit AdaptedTensor(Source base) : TensorSource(base->shape()), base_(std::move(base)) {}

  Format format() const override { return {}; }
  // Rounding to a few bits again would wipe most of the change out.
  Format default_format() const override {
    return base_->default_format().is_quantized() ? Format{Encoding::kF16} : base_->default_format();
  }
  void read(int64_t row, PackedRow& into) const override {
    std::vector<float> values(columns());
    compute(row, values);
    std::memcpy(into.codes.data(), values.data(), values.size() * sizeof(float));
  }

 protected:
  virtual void compute(int64_t row, std::span<float> values) const = 0;
  const TensorSource& base() const { return *base_; }

 private:
  Source base_;
};

std::vector<float> floats_of(const TensorSource& matrix, bool transpose) {
  std::vector<float> values = matrix.all_floats();
  matrix.release();
  if (!transpose) return values;
  std::vector<float> turned(values.size());
  const int64_t rows = matrix.rows(), columns = matrix.columns();
  for (int64_t i = 0; i < std::ssize(values); ++i) turned[i % columns * rows + i / columns] = values[i];
  return turned;
}

class UpdatedTensor : public AdaptedTensor {
 public:
  UpdatedTensor(Source weight, LowRankUpdate update)
      : AdaptedTensor(std::move(weight)), update_(std::move(update)) {}

  void release() const override {
    const std::scoped_lock lock(mutex_);
    factors_.reset();
    base().release();
  }

 private:
  // The change is `left` [rows, rank] times `right` [rank, columns].
  struct Factors {
    std::vector<float> left;
    std::vector<float> right;
  };

  void compute(int64_t row, std::span<float> values) const override {
    const std::shared_ptr<const Factors> factors = load();
    add_change(*factors, row, values);
    if (!update_.magnitude) return;
    if (update_.inputs_first) {
      std::call_once(measured_, [&] { column_gains_ = column_gains(*factors); });
      for (size_t i = 0; i < values.size(); ++i) values[i] *= column_gains_[i];
      return;
    }
    std::call_once(measured_, [&] { magnitudes_ = floats_of(*update_.magnitude, false); });
    double squares = 0;
    for (const double value : values) squares += value * value;
    const auto gain = static_cast<float>(magnitudes_[row] / std::sqrt(squares));
    for (float& value : values) value *= gain;
  }

  std::shared_ptr<const Factors> load() const {
    const std::scoped_lock lock(mutex_);
    if (!factors_) {
      const bool turn = update_.inputs_first;
      factors_ = std::make_shared<Factors>(Factors{floats_of(turn ? *update_.a : *update_.b, turn),
                                                   floats_of(turn ? *update_.b : *update_.a, turn)});
    }
    return factors_;
  }

  void add_change(const Factors& factors, int64_t row, std::span<float> values) const {
    base().read_floats(row, values);
    const int64_t rank = update_.a->rows();
    for (int64_t k = 0; k < rank; ++k) {
      const float weight = update_.scale * factors.left[row * rank + k];
      const float* right = &factors.right[k * values.size()];
      for (size_t i = 0; i < values.size(); ++i) values[i] += weight * right[i];
    }
  }

  // An output's weights are a column here, so their length takes a pass of its own.
  std::vector<float> column_gains(const Factors& factors) const {
    constexpr int64_t kRowsBetweenReleases = 4096;
    std::vector<double> squares(columns());
    std::vector<float> values(columns());
    for (int64_t row = 0; row < rows(); ++row) {
      add_change(factors, row, values);
      for (size_t i = 0; i < values.size(); ++i) squares[i] += double{values[i]} * values[i];
      if (row % kRowsBetweenReleases == 0) base().release();
    }
    std::vector<float> gains = floats_of(*update_.magnitude, false);
    for (size_t i = 0; i < gains.size(); ++i) gains[i] = static_cast<float>(gains[i] / std::sqrt(squares[i]));
    return gains;
  }

  LowRankUpdate update_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Factors> factors_;  // from the first read until release()
  mutable std::once_flag measured_;
  mutable std::vector<float> magnitudes_;
  mutable std::vector<float> column_gains_;
};

class PatchedTensor : public AdaptedTensor {
 public:
  PatchedTensor(Source matrix, const std::vector<int64_t>& indices, Source rows)
      : AdaptedTensor(std::move(matrix)), rows_(std::move(rows)) {
    for (int64_t i = 0; i < std::ssize(indices); ++i) places_[indices[i]] = i;
  }

  void release() const override {
    base().release();
    rows_->release();
  }

 private:
  void compute(int64_t row, std::span<float> values) const override {
    const auto place = places_.find(row);
    place == places_.end() ? base().read_floats(row, values) : rows_->read_floats(place->second, values);
  }

  Source rows_;
  std::map<int64_t, int64_t> places_;
};

}  // namespace

bool LowRankUpdate::fits(const TensorSource& weight) const {
  const int64_t inputs = inputs_first ? weight.rows() : weight.columns();
  const int64_t outputs = inputs_first ? weight.columns() : weight.rows();
  return inputs > 0 && outputs > 0 && a->columns() == inputs && b->rows() == outputs &&
         b->columns() == a->rows() && (!magnitude || element_count(magnitude->shape()) == outputs);
}

Source updated(Source weight, LowRankUpdate update) {
  return std::make_shared<UpdatedTensor>(std::move(weight), std::move(update));
}

Source with_rows_replaced(Source matrix, const std::vector<int64_t>& indices, Source rows) {
  return std::make_shared<PatchedTensor>(std::move(matrix), indices, std::move(rows));
}

}  // namespace ingot
