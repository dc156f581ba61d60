// A layer of experts. Tokens are grouped by expert, so each chosen expert's weights are read once, and the
// others' not at all.
#include "backends/cpu/loops.h"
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
        weights_(floats(context.step.inputs[kWeights])),
        residual_(floats(context.step.input(kResidual))),
        up_bias_(floats(context.step.input(kUpBias))),
        down_bias_(floats(context.step.input(kDownBias))),
        y_(floats(context.step.outputs[0])),
        visited_(integers(context.step.inputs[kExperts])),
        tokens_(context.step.inputs[kX].rows()),
        width_(context.step.inputs[kX].width()),
        hidden_(context.step.inputs[kDown].width()),
        experts_(context.step.inputs[kDown].rows() / width_),
        active_(context.step.inputs[kExperts].width()),
        up_(context.step.inputs[kUp]),
        down_(context.step.inputs[kDown]),
        places_(tokens_ * active_),
        sources_(places_.size()),
        ends_(experts_) {
    const int64_t rows = std::ssize(places_);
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
    float* hidden = rows + std::ssize(places_) * width_;
    workers_.pool.for_each(std::ssize(sources_), kBandRows, [&](int64_t row, int /*thread*/) {
      std::copy_n(x_ + sources_[row] * width_, width_, rows + row * width_);
    });
    multiply(up_, up_bias_, rows, hidden, true);
    multiply(down_, down_bias_, hidden, rows, false);
    workers_.pool.for_each(tokens_, kBandRows, [&](int64_t token, int /*thread*/) { combine(token, rows); });
  }

 private:
  // Some consecutive rows of one expert.
  struct Band {
    int64_t expert, first_row, rows;
  };
  static constexpr int64_t kBandRows = 96;

  bool exists(int32_t expert) const { return expert >= 0 && expert < experts_; }

  void group_by_expert() {
    std::ranges::fill(ends_, 0);
    for (const int32_t expert : std::span(visited_, places_.size())) {
      if (exists(expert)) ++ends_[expert];
    }
    bands_.clear();
    for (int64_t expert = 0, start = 0; expert < experts_; ++expert) {
      const int64_t count = std::exchange(ends_[expert], start);
      for (int64_t row = 0; row < count; row += kBandRows) {
        bands_.push_back({expert, start + row, std::min(kBandRows, count - row)});
      }
      start += count;
    }
    for (int64_t index = 0; index < std::ssize(places_); ++index) {
      if (!exists(visited_[index])) continue;
      places_[index] = ends_[visited_[index]]++;
      sources_[places_[index]] = index / active_;
    }
  }

  void multiply(const Tensor& matrix, const float* bias, const float* from, float* to, bool gated) {
    const int64_t features = matrix.rows() / experts_, columns = matrix.width();
    products_.clear();
    for (const Band& band : bands_) {
      Product& product =
          products_.emplace_back(product_of(matrix, band.expert * features, features, kernels_));
      product.x = from + band.first_row * columns;
      product.rows = band.rows;
      product.fetching = workers_.fetching.best();
      product.staged =
          workers_.shared.as<std::byte>() + band.first_row * product.blocks * kBlock * kElementBytes;
      product.activation = gated ? options_.activation : op::Activation::kNone;
      product.gated = gated;
      if (bias != nullptr) product.bias = bias + band.expert * features;
      product.result = to + band.first_row * (gated ? features / 2 : features);
    }
    workers_.pool.for_each(std::ssize(products_), kBandRows, [&](int64_t band, int thread) {
      for (int64_t row = 0; row < products_[band].rows; ++row) {
        kernels_.stage_row(products_[band], row, workers_.own[thread].as<float>());
      }
    });
    // An item is a stripe of a band, or for several rows as many panels side by side.
    const int64_t stripes = ceil_div(features, kPanelRows * kStreams);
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
    for (int64_t index = token * active_; index < (token + 1) * active_; ++index) {
      if (exists(visited_[index]))
        kernels_.add_scaled(answers + places_[index] * width_, width_, weights_[index], y);
    }
  }

  const Kernels& kernels_;
  Workers& workers_;
  op::Mixture options_;
  const float *x_, *weights_, *residual_, *up_bias_, *down_bias_;
  float* y_;
  const int32_t* visited_;  // the experts of one token after another
  int64_t tokens_, width_, hidden_, experts_, active_;
  Tensor up_, down_;
  int64_t staged_bytes_ = 0;

  std::vector<int64_t> places_;   // the row of each visit
  std::vector<int64_t> sources_;  // the token of each row
  std::vector<int64_t> ends_;     // of each expert's rows so far
  std::vector<Band> bands_;
  std::vector<Product> products_;  // one for each band
};

}  // namespace

Task make_route(const TaskContext& context) {
  const Step& step = context.step;
  const auto options = step.options<op::Route>();
  const int64_t count = step.inputs[0].width();
  return for_rows(
      context, step.inputs[0].rows(), count,
      [=, logits = floats(step.inputs[0]), bias = floats(step.input(1)), experts = integers(step.outputs[0]),
       weights = floats(step.outputs[1])](int64_t token, int /*thread*/) {
        route_token(options, std::span(logits + token * count, count), bias,
                    experts + token * options.active(), weights + token * options.active());
      });
}

Task make_mixture(const TaskContext& context) { return MixtureTask(context); }

}  // namespace ingot::cpu
