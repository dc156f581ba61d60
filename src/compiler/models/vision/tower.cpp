#include "compiler/models/vision/tower.h"

#include <cmath>
#include <numeric>

#include "compiler/nn/convolutions.h"
#include "compiler/readers/transposed.h"

namespace ingot {
namespace {

using nn::Array;
using nn::Scope;

// Heads get features of zeros up to whole tiles of a GPU's matrix units. SigLIP's 72 would run without those.
class PaddedHeads {
 public:
  explicit PaddedHeads(const TowerSizes& sizes) : heads_(sizes.heads), size_(sizes.width / sizes.heads) {}

  int64_t size() const { return size_; }
  int64_t padded_size() const { return round_up(size_, 16); }

  // `part` of the `parts` projections that are stored one after another.
  Array project(const Scope& scope, Array x, int64_t part, int64_t parts) const {
    const int64_t width = heads_ * size_;
    const Scope named = parts > 1 ? scope[part] : scope;
    const Source matrix =
        padded_rows(scope.require("weight", {parts * width, width}), part * width, scope.path());
    const Source bias = padded_rows(scope.require("bias", {parts * width}), part * width, scope.path());
    nn::Graph& graph = scope.graph();
    return graph.apply(op::Linear{}, {x, graph.weight(named.name("weight"), matrix, true),
                                      graph.weight(named.name("bias"), bias, false)});
  }

  Array mix(const Scope& scope, Array x) const {
    const int64_t width = heads_ * size_;
    if (padded_size() == size_) return linear(scope, x, width, true);
    const Source stored = scope.require("weight", {width, width});
    const Source matrix = converted(transposed(padded_rows(transposed(stored), 0, scope.path())),
                                    stored->default_format(), scope.path());
    return scope.graph().apply(op::Linear{}, {x, scope.graph().weight(scope.name("weight"), matrix, true),
                                              scope.tensor("bias", {width})});
  }

 private:
  Source padded_rows(const Source& stored, int64_t first, const std::string& name) const {
    Shape one_row = stored->shape();
    one_row[0] = 1;
    const Source zeros =
        converted(from_floats(one_row, std::vector<float>(stored->columns())), stored->format(), name);
    const auto order = [first, size = size_, padded = padded_size(), last = stored->rows()](int64_t row) {
      return row % padded < size ? first + row / padded * size + row % padded : last;
    };
    return permuted(concatenated({stored, zeros}), order, heads_ * padded_size());
  }

  int64_t heads_;
  int64_t size_;
};

Array learned_positions(const Scope& scope, const Dim& patches, const ImageTask& task, int64_t width) {
  constexpr int64_t kCorners = 4;
  nn::Graph& graph = scope.graph();
  const int64_t cells = task.grid * task.grid;
  if (!task.interpolates)
    return embedding(scope, graph.input("cells", {DType::kI32, {patches}}), cells, width);
  const Array corners =
      embedding(scope, graph.input("cells", {DType::kI32, {patches, kCorners}}), cells, width);
  const Array shares = graph.input("shares", {DType::kF32, {patches, kCorners, 1}});
  return reshape(graph.apply(op::Reduce{op::Reduction::kSum, 1}, {corners * shares}), {width});
}

// From a number for each pixel, which is a third of the bytes to send to a GPU, to [channel][frame][y][x].
Array normalized(Array pixels, const image::Processor& processor) {
  nn::Graph& graph = *pixels.graph;
  std::vector<Array> planes;
  for (int64_t channel = 0; channel < image::kChannels; ++channel) {
    Array byte = pixels;
    if (channel + 1 < image::kChannels) {
      pixels = graph.apply(op::Math{op::MathFunction::kFloor}, {scale(pixels, 1.0F / 256)});
      byte = byte + scale(pixels, -256);
    }
    planes.insert(planes.end(), processor.frames,
                  scale(byte, static_cast<float>(processor.scale[channel]),
                        static_cast<float>(processor.shift[channel])));
  }
  return std::accumulate(planes.begin() + 1, planes.end(), planes[0],
                         [&](Array all, Array plane) { return graph.apply(op::Concat{1}, {all, plane}); });
}

Array patch_angles(nn::Graph& graph, const Dim& patches, int64_t pairs, double theta) {
  const int64_t each = pairs / 2;
  std::vector<float> frequencies(pairs);
  for (int64_t pair = 0; pair < pairs; ++pair)
    frequencies[pair] =
        static_cast<float>(std::pow(theta, -static_cast<double>(pair % each) / static_cast<double>(each)));
  return rotary(graph.input("positions", {DType::kI32, {patches, pairs}}), std::move(frequencies), 1);
}

std::array<double, image::kChannels> read_channels(const Config& processing, std::string_view key) {
  const Json::Array given = processing.list(key);
  if (given.size() != 1 && given.size() != image::kChannels)
    processing.reject(key, "a number for each of three channels");
  std::array<double, image::kChannels> values{};
  for (size_t channel = 0; channel < values.size(); ++channel)
    values[channel] = given[channel % given.size()].as_number(processing.name(key));
  return values;
}

}  // namespace

Array vision_blocks(const VisionDraft& vision, const Scope& scope, const TowerNames& names,
                    const TowerSizes& sizes) {
  if (sizes.width % sizes.heads != 0)
    vision.config.reject("vision_config", "a number of heads that divides the width");
  const image::Processor& processor = vision.processor;
  nn::Graph& graph = scope.graph();
  const Dim patches = graph.symbol("tokens", INT32_MAX) * (processor.merge * processor.merge);
  Shape kernel{sizes.width, image::kChannels, processor.patch, processor.patch};
  if (vision.task.interpolates) kernel.insert(kernel.begin() + 2, processor.frames);
  const Array pixels = normalized(
      graph.input("patches", {DType::kF32, {patches, processor.patch * processor.patch}}), processor);
  const Array positions = learned_positions(scope[names.positions], patches, vision.task, sizes.width);
  Array x = positions + rearranged_linear(scope[names.patches], pixels, {.shape = kernel, .bias = true});
  const int64_t pairs = vision.task.turned_pairs;
  const Array angles = pairs > 0 ? patch_angles(graph, patches, pairs, sizes.rope_theta) : Array{};

  const PaddedHeads heads(sizes);
  const State scratch{.name = scope.name("scratch"),
                      .kv_heads = static_cast<int>(sizes.heads),
                      .head_size = static_cast<int>(heads.padded_size())};
  const op::Attention options{.scale = 1 / std::sqrt(static_cast<float>(heads.size())), .causal = false};
  const int64_t parts = std::string_view(names.query) == names.key ? 3 : 1;
  for (int64_t index = 0; index < sizes.layers; ++index) {
    const Scope layer = scope[names.layers][index];
    const Array normed = layer_norm(layer[names.first_norm], x, sizes.epsilon);
    Array q = heads.project(layer[names.query], normed, 0, parts);
    Array k = heads.project(layer[names.key], normed, 1 % parts, parts);
    const Array v = heads.project(layer[names.value], normed, 2 % parts, parts);
    if (pairs > 0) {
      q = rope(q, angles, scratch.head_size);
      k = rope(k, angles, scratch.head_size);
    }
    x = x + heads.mix(layer[names.mix], attend(scratch, options, q, k, v));
    const Array wide =
        linear(layer[names.up], layer_norm(layer[names.second_norm], x, sizes.epsilon), sizes.hidden, true);
    x = x + linear(layer[names.down], activate(wide, sizes.activation), sizes.width, true);
  }
  return x;
}

Array merge_patches(const VisionDraft& vision, Array x) {
  const auto count = static_cast<int>(vision.processor.merge * vision.processor.merge);
  return unfold(x, {.size = count, .stride = count});
}

void read_pixel_settings(const Config& processing, image::Filter filter, image::Processor& processor) {
  processing.require("do_resize", true);
  const int64_t number = processing.integer("resample", static_cast<int>(filter));
  if (number < 1 || number > 3)
    processing.reject("resample", "1, 2 or 3, which are Lanczos, bilinear and bicubic");
  processor.filter = static_cast<image::Filter>(number);
  processor.scale.fill(processing.flag("do_rescale", true) ? processing.positive("rescale_factor", 1.0 / 255)
                                                           : 1);
  if (!processing.flag("do_normalize", true)) return;
  const auto mean = read_channels(processing, "image_mean"), spread = read_channels(processing, "image_std");
  for (size_t channel = 0; channel < mean.size(); ++channel) {
    if (!(spread[channel] > 0)) processing.reject("image_std", "positive numbers");
    processor.scale[channel] /= spread[channel];
    processor.shift[channel] = -mean[channel] / spread[channel];
  }
}

}  // namespace ingot
