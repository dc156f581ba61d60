// A layer of experts. Tokens are grouped by expert, so each chosen expert's weights are read once, and the
// others' not at all.
#include "backends/cpu/task.h"
#include "runtime/routing.h"

namespace ingot::cpu {
namespace {

using enum op::Mixture::Input;

class MixtureTask {
 public:
  explicit MixtureTask(const TaskContext& context)
      : kernels_(context.kernels),
        workers_(context.workers),
        options_(context.step.options<op::Mixture>()),
        x_(floats(context.step.inputs[kX])),
        logits_(floats(context.step.inputs[kLogits])),
        residual_(floats(context.step.input(kResidual))),
        y_(floats(context.step.outputs[0])),
        tokens_(context.step.inputs[kX].rows()),
        width_(context.step.inputs[kX].width()),
        hidden_(context.step.inputs[kDown].width()),
        experts_(context.step.inputs[kLogits].width()),
        up_(context.step.inputs[kUp]),
        down_(context.step.inputs[kDown]),
        routes_(tokens_ * options_.active()),
        places_(routes_.size()),
        sources_(routes_.size()),
        ends_(experts_) {
    const int64_t rows = std::ssize(routes_);
    staged_bytes_ = rows * round_up(std::max(width_, hidden_), kBlock) * kElementBytes;
    workers_.shared.reserve(staged_bytes_ + rows * (width_ + hidden_) * kElementBytes);
    workers_.reserve_own(width_ * kElementBytes);
    bands_.reserve(experts_ + rows / kBandRows);
    products_.reserve(bands_.capacity());
  }

  void operator()() {
    group_by_expert();
    // Rows lie in the order of their experts: first the inputs, and in the end the answers.
    auto* rows = reinterpret_cast<float*>(workers_.shared.as<std::byte>() + staged_bytes_);
    float* hidden = rows + std::ssize(routes_) * width_;
    workers_.pool.for_each(std::ssize(sources_), kBandRows, [&](int64_t row, int /*thread*/) {
      std::copy_n(x_ + sources_[row] * width_, width_, rows + row * width_);
    });
    multiply(up_, rows, hidden, true);
    multiply(down_, hidden, rows, false);
    workers_.pool.for_each(tokens_, kBandRows, [&](int64_t token, int /*thread*/) { combine(token, rows); });
  }

 private:
  // Some consecutive rows of one expert.
  struct Band {
    int64_t expert, first_row, rows;
  };
  static constexpr int64_t kBandRows = 96;

  void group_by_expert() {
    const int64_t active = options_.active();
    workers_.pool.for_each(tokens_, kBandRows, [&](int64_t token, int /*thread*/) {
      route(options_, {logits_ + token * experts_, static_cast<size_t>(experts_)},
            std::span(routes_).subspan(token * active, active));
    });
    std::ranges::fill(ends_, 0);
    for (const Route& taken : routes_) ++ends_[taken.expert];
    bands_.clear();
    for (int64_t expert = 0, start = 0; expert < experts_; ++expert) {
      const int64_t count = std::exchange(ends_[expert], start);
      for (int64_t row = 0; row < count; row += kBandRows) {
        bands_.push_back({expert, start + row, std::min(kBandRows, count - row)});
      }
      start += count;
    }
    for (int64_t index = 0; index < std::ssize(routes_); ++index) {
      places_[index] = ends_[routes_[index].expert]++;
      sources_[places_[index]] = index / active;
    }
  }

  void multiply(const Tensor& matrix, const float* from, float* to, bool gated) {
    const int64_t features = matrix.rows() / experts_, columns = matrix.width();
    products_.clear();
    for (const Band& band : bands_) {
      Product& product =
          products_.emplace_back(product_of(matrix, band.expert * features, features, kernels_));
      product.x = from + band.first_row * columns;
      product.rows = band.rows;
      product.staged =
          workers_.shared.as<std::byte>() + band.first_row * product.blocks * kBlock * kElementBytes;
      product.activation = gated ? options_.activation : op::Activation::kNone;
      product.gated = gated;
      product.result = to + band.first_row * (gated ? features / 2 : features);
    }
    workers_.pool.for_each(std::ssize(products_), kBandRows, [&](int64_t band, int thread) {
      for (int64_t row = 0; row < products_[band].rows; ++row) {
        kernels_.stage_row(products_[band], row, workers_.own[thread].as<float>());
      }
    });
    // An item is a stripe of a band, or for several rows as many panels side by side.
    const int64_t stripes = products_[0].stripes;
    workers_.pool.run(
        std::ssize(products_) * stripes, stripes, [&](int64_t first, int64_t last, int /*thread*/) {
          for (int64_t band = first / stripes; band * stripes < last; ++band) {
            const Product& product = products_[band];
            const Range range{std::max<int64_t>(first - band * stripes, 0),
                              std::min(last - band * stripes, stripes)};
            if (product.rows == 1) {
              kernels_.multiply_stripes(product, range);
            } else {
              kernels_.multiply(product, {0, product.rows},
                                {range.first * kStreams, std::min(range.last * kStreams, product.panels)});
            }
          }
        });
  }

  void combine(int64_t token, const float* answers) const {
    float* y = y_ + token * width_;
    if (residual_ != nullptr) {
      std::copy_n(residual_ + token * width_, width_, y);
    } else {
      std::fill_n(y, width_, 0.0F);
    }
    for (int64_t index = token * options_.active(); index < (token + 1) * options_.active(); ++index) {
      kernels_.add_scaled(answers + places_[index] * width_, width_, routes_[index].weight, y);
    }
  }

  const Kernels& kernels_;
  Workers& workers_;
  op::Mixture options_;
  const float *x_, *logits_, *residual_;
  float* y_;
  int64_t tokens_, width_, hidden_, experts_;
  Tensor up_, down_;
  int64_t staged_bytes_ = 0;

  std::vector<Route> routes_;     // token by token
  std::vector<int64_t> places_;   // the row of each route
  std::vector<int64_t> sources_;  // the token of each row
  std::vector<int64_t> ends_;     // of each expert's rows so far
  std::vector<Band> bands_;
  std::vector<Product> products_;  // one for each band
};

}  // namespace

Task make_mixture(const TaskContext& context) { return MixtureTask(context); }

}  // namespace ingot::cpu
