#include "compiler/nn/convolutions.h"

#include <cmath>

#include "compiler/nn/layers.h"
#include "ir/ops/conformer.h"

namespace ingot::nn {
namespace {

// Some of a source's rows, with their columns in another order.
class Rearranged : public TensorSource {
 public:
  Rearranged(Source source, const Rearrangement& how)
      : TensorSource({source->rows() / how.parts, source->columns()}),
        source_(std::move(source)),
        first_row_(how.part * rows()),
        column_(how.column) {}

  Format format() const override { return {}; }
  void release() const override { source_->release(); }
  void read(int64_t row, PackedRow& into) const override {
    std::vector<float> values(columns());
    source_->read_floats(first_row_ + row, values);
    std::ranges::fill(into.codes, std::byte{});
    for (int64_t i = 0; i < columns(); ++i)
      store(&into.codes[i * sizeof(float)], values[column_ ? column_(i) : i]);
  }

 private:
  Source source_;
  int64_t first_row_;
  std::function<int64_t(int64_t)> column_;
};

// [channels, taps] to [taps, channels], with each channel scaled by its factor.
Array taps_first(const Scope& scope, const Shape& shape, const std::vector<float>& factors) {
  const std::vector<float> stored = scope.require("weight", shape)->all_floats();
  const size_t channels = factors.size(), taps = stored.size() / channels;
  std::vector<float> values(stored.size());
  for (size_t i = 0; i < stored.size(); ++i)
    values[i % taps * channels + i / taps] = stored[i] * factors[i / taps];
  return scope.graph().constant(scope.name("weight"), std::move(values));
}

}  // namespace

Array rearranged_linear(const Scope& scope, Array x, const Rearrangement& how) {
  Graph& graph = scope.graph();
  const Scope named = how.parts > 1 ? scope[how.part] : scope;
  const Source stored = scope.require("weight", how.shape);
  const Source matrix =
      converted(std::make_shared<Rearranged>(stored, how), stored->default_format(), scope.name("weight"));
  Array bias;
  if (how.bias) {
    const std::vector<float> all = scope.require("bias", {stored->rows()})->all_floats();
    const auto part = std::span(all).subspan(how.part * matrix->rows(), matrix->rows());
    bias = graph.constant(named.name("bias"), {part.begin(), part.end()});
  }
  return graph.apply(op::Linear{}, {x, graph.weight(named.name("weight"), matrix, true), bias});
}

Array halving_conv2d(const Scope& scope, Array x, int64_t channels) {
  const Array bias = scope.tensor("bias", {channels});
  const Array taps = taps_first(scope, {channels, 1, 3, 3}, std::vector<float>(channels, 1));
  return scope.graph().apply(op::Depthwise{.size_time = 3, .size_across = 3, .stride = 2}, {x, taps, bias});
}

Array normed_conv1d(const Scope& scope, const Scope& norm, Array x, int64_t size, bool bias) {
  constexpr float kEpsilon = 1e-5F;
  const int64_t channels = x.width();
  const auto vector = [&](const Scope& from, const char* name) {
    return from.require(name, {channels})->all_floats();
  };
  const std::vector<float> mean = vector(norm, "running_mean"), variance = vector(norm, "running_var");
  const std::vector<float> own = bias ? vector(scope, "bias") : std::vector<float>(channels);
  std::vector<float> factors = vector(norm, "weight"), shifts = vector(norm, "bias");
  for (int64_t c = 0; c < channels; ++c) {
    factors[c] /= std::sqrt(variance[c] + kEpsilon);
    shifts[c] += (own[c] - mean[c]) * factors[c];
  }
  Graph& graph = scope.graph();
  const Array y = graph.apply(op::Depthwise{.size_time = static_cast<int>(size)},
                              {reshape(x, {1, channels}), taps_first(scope, {channels, 1, size}, factors),
                               graph.constant(scope.name("bias"), std::move(shifts))});
  return reshape(y, {channels});
}

}  // namespace ingot::nn
