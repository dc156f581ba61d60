// A 3x3 convolution by Winograd's method. A square of 2x2 results takes 16 products where it would take 36,
// and one of 4x4 takes 36 where it would take 144. The transformed weights are made on first use, and lie
// beside the matrix.
#include <array>

#include "backends/cpu/machine.h"
#include "backends/cpu/task.h"
#include "runtime/fused_ops.h"

namespace ingot::cpu {
namespace {

constexpr int kMostPlanes = 36;
constexpr int64_t kLeastChannels = 16;  // with fewer, the transforms cost more than they save
constexpr int64_t kOutputsAtOnce = 64;
// Keeps the planes of one square in different sets of the cache.
constexpr int64_t kPlanePadding = kMostLanes;

// What each tap adds to each entry of a line.
constexpr float kSmallSpread[4][3] = {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}};
constexpr float kLargeSpread[6][3] = {{1 / 4.0F, 0, 0},
                                      {-1 / 6.0F, -1 / 6.0F, -1 / 6.0F},
                                      {-1 / 6.0F, 1 / 6.0F, -1 / 6.0F},
                                      {1 / 24.0F, 1 / 12.0F, 1 / 6.0F},
                                      {1 / 24.0F, -1 / 12.0F, 1 / 6.0F},
                                      {0, 0, 1}};

// From a panel of [tap][channel][row] to [plane][channel][row].
void transform_panel(int side, const float* __restrict taps, int64_t size, float* __restrict planes) {
  const auto* spread = side == 2 ? kSmallSpread : kLargeSpread;
  for (int i = 0; i < side + 2; ++i) {
    for (int j = 0; j < side + 2; ++j, planes += size) {
      for (int64_t at = 0; at < size; ++at) {
        float sum = 0;
        for (int tap = 0; tap < 9; ++tap)
          sum += spread[i][tap / 3] * spread[j][tap % 3] * taps[tap * size + at];
        planes[at] = sum;
      }
    }
  }
}

// The one that takes the fewest products. With few squares, it is reading the weights that takes the time.
int side_for(const Shape& result) {
  constexpr int64_t kFewSquares = 24;
  const auto cost = [&](int64_t side) {
    return (side + 2) * (side + 2) *
           std::max(result[0] * ceil_div(result[1], side) * ceil_div(result[2], side), kFewSquares);
  };
  return cost(4) < cost(2) ? 4 : 2;
}

class WinogradTask {
 public:
  WinogradTask(const TaskContext& context, const Product& product, const op::Window& window)
      : kernels_(context.kernels),
        workers_(context.workers),
        product_(product),
        image_(context.step.inputs[op::FusedLinear::kX].shape),
        result_(context.step.outputs[0].shape),
        before_(window.before),
        side_(side_for(result_)),
        planes_((side_ + 2) * (side_ + 2)),
        down_(ceil_div(result_[1], side_)),
        across_(ceil_div(result_[2], side_)),
        squares_(result_[0] * down_ * across_),
        zeros_(channels()) {
    weights_ = transformed(*static_cast<const Matrix*>(context.step.inputs[op::FusedLinear::kMatrix].matrix));
    // Weights that come from main memory are worth a longer block.
    const int64_t longest = channels() * product_.outputs > 256 * 256 ? 48 : 24;
    block_ = round_up(ceil_div(squares_, ceil_div(squares_, longest)), kernels_.float_tile_rows);
    const int64_t wanted_parts = ceil_div(int64_t{2} * workers_.pool.threads(), blocks());
    part_outputs_ = round_up(ceil_div(product_.outputs, wanted_parts), kOutputsAtOnce);
    workers_.reserve_own((planes_ * (input_plane() + total_plane()) + side_ * side_ * kOutputsAtOnce) *
                         kElementBytes);
  }

  void operator()() const {
    const int64_t parts = ceil_div(product_.outputs, part_outputs_);
    workers_.pool.for_each(blocks() * parts, INT32_MAX, [&](int64_t item, int thread) {
      const int64_t first = item / parts * block_, output = item % parts * part_outputs_;
      const Range squares{first, std::min(first + block_, squares_)};
      auto* inputs = workers_.own[thread].as<float>();
      for (int64_t square = squares.first; square < squares.last; ++square)
        kernels_.winograd_in(side_, pixels_of(square).data(), channels(),
                             inputs + (square - first) * channels(), input_plane());
      const int64_t end = std::min(output + part_outputs_, product_.outputs);
      for (int64_t at = output; at < end; at += kOutputsAtOnce)
        multiply(squares, {at, std::min(at + kOutputsAtOnce, end)}, inputs, inputs + planes_ * input_plane());
    });
  }

 private:
  int64_t channels() const { return image_[3]; }
  int64_t blocks() const { return ceil_div(squares_, block_); }
  int64_t panel_plane() const { return channels() * kPanelRows; }
  int64_t input_plane() const { return block_ * channels() + kPlanePadding; }
  int64_t total_plane() const { return block_ * kOutputsAtOnce + kPlanePadding; }

  const float* transformed(const Matrix& matrix) const {
    std::unique_ptr<HostBuffer>& kept = matrix.winograd[side_ / 4];
    const bool is_new = !kept;
    if (is_new) kept = allocate_streamed(product_.panels * planes_ * panel_plane() * kElementBytes);
    auto* weights = reinterpret_cast<float*>(kept->data());
    if (!is_new) return weights;
    workers_.pool.for_each(product_.panels, 1, [&](int64_t panel, int /*thread*/) {
      transform_panel(side_, reinterpret_cast<const float*>(product_.codes + panel * product_.panel_bytes),
                      panel_plane(), weights + panel * planes_ * panel_plane());
    });
    return weights;
  }

  // The image, and the row and column of the square's first result.
  std::array<int64_t, 3> corner_of(int64_t square) const {
    return {square / across_ / down_, square / across_ % down_ * side_, square % across_ * side_};
  }

  std::array<const float*, kMostPlanes> pixels_of(int64_t square) const {
    const auto [batch, top, left] = corner_of(square);
    std::array<const float*, kMostPlanes> pixels{};
    for (int64_t at = 0, y = top - before_[0]; at < planes_; ++y) {
      for (int64_t x = left - before_[1], end = x + side_ + 2; x < end; ++x, ++at) {
        const bool inside = y >= 0 && y < image_[1] && x >= 0 && x < image_[2];
        pixels[at] =
            inside ? product_.x + ((batch * image_[1] + y) * image_[2] + x) * channels() : zeros_.data();
      }
    }
    return pixels;
  }

  void multiply(Range squares, Range outputs, const float* inputs, float* totals) const {
    const int64_t count = outputs.last - outputs.first;
    const float* weights = weights_ + outputs.first / kPanelRows * planes_ * panel_plane();
    for (int plane = 0; plane < planes_; ++plane) {
      kernels_.multiply_dense({weights + plane * panel_plane(), planes_ * panel_plane(), channels(), count},
                              squares.last - squares.first, inputs + plane * input_plane(), channels(),
                              totals + plane * total_plane(), kOutputsAtOnce);
    }
    float* pixels = totals + planes_ * total_plane();
    for (int64_t square = squares.first; square < squares.last; ++square, totals += kOutputsAtOnce) {
      kernels_.winograd_out(side_, totals, total_plane(), count, pixels);
      const auto [batch, top, left] = corner_of(square);
      for (int64_t y = top; y < std::min(top + side_, result_[1]); ++y) {
        for (int64_t x = left; x < std::min(left + side_, result_[2]); ++x)
          kernels_.finish_row(product_, (batch * result_[1] + y) * result_[2] + x, outputs.first, count,
                              pixels + ((y - top) * side_ + x - left) * count);
      }
    }
  }

  const Kernels& kernels_;
  Workers& workers_;
  Product product_;
  Shape image_, result_, before_;
  int side_, planes_;
  int64_t down_, across_, squares_;
  std::vector<float> zeros_;
  const float* weights_ = nullptr;
  int64_t block_ = 0;  // squares
  int64_t part_outputs_ = 0;
};

}  // namespace

Task make_winograd(const TaskContext& context, const Product& product, const op::Window& window) {
  const bool suits = window.size == Shape{3, 3} && window.stride == Shape{1, 1} &&
                     window.dilation == Shape{1, 1} && product.encoding == Encoding::kF32 &&
                     product.norm.gain == nullptr && product.width >= 9 * kLeastChannels;
  return suits ? Task(WinogradTask(context, product, window)) : nullptr;
}

}  // namespace ingot::cpu
