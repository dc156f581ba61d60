#include "ir/ops/conformer.h"

#include <array>
#include <cmath>

#include "backends/cpu/task.h"

namespace ingot::cpu {
namespace {

// Four lanes, which every processor has and any compiler turns into its instructions.
// Clang lowers the alignment only if the attribute is on the name, and not on the type.
using Quad [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;
// Queries that share each key as it is loaded.
constexpr int kQueries = 4;
constexpr int kMostQuads = 64;

float total(const Quad& lanes) { return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]); }

class RelativeAttention {
 public:
  explicit RelativeAttention(const Step& step)
      : options_(step.options<op::RelativeAttention>()),
        rows_(step.outputs[0].rows()),
        width_(step.outputs[0].width()),
        offsets_(step.inputs[kR].rows()),
        quads_(options_.head_size / 4),
        result_(floats(step.outputs[0])) {
    for (size_t input = 0; input < inputs_.size(); ++input) inputs_[input] = floats(step.inputs[input]);
  }

  int64_t tiles() const { return width_ / options_.head_size * ceil_div(rows_, kQueries); }
  int64_t scratch_bytes() const { return rows_ * static_cast<int64_t>(sizeof(Quad)); }

  // Tiles of one head follow each other, so that its keys stay in the cache.
  void run(int64_t tile, float* scratch) const {
    const int64_t column = tile / ceil_div(rows_, kQueries) * options_.head_size;
    const int64_t first = tile % ceil_div(rows_, kQueries) * kQueries;
    auto* weights = reinterpret_cast<Quad*>(scratch);  // a lane for each query
    const Quad largest = score(first, column, weights);
    Quad sum{};
    for (int64_t j = 0; j < rows_; ++j) {
      for (int n = 0; n < kQueries; ++n) weights[j][n] = std::exp(weights[j][n] - largest[n]);
      sum += weights[j];
    }
    for (int64_t c = 0; c < quads_; ++c) {
      Quad mixed[kQueries] = {};
      for (int64_t j = 0; j < rows_; ++j) {
        const Quad value = at(kV, j, column)[c];
#pragma GCC unroll 4
        for (int n = 0; n < kQueries; ++n) mixed[n] += weights[j][n] * value;
      }
      for (int n = 0; n < kQueries && first + n < rows_; ++n) {
        reinterpret_cast<Quad*>(result_ + (first + n) * width_ + column)[c] = mixed[n] / sum[n];
      }
    }
  }

 private:
  using enum op::RelativeAttention::Input;

  const Quad* at(size_t input, int64_t row, int64_t column) const {
    return reinterpret_cast<const Quad*>(inputs_[input] + row * width_ + column);
  }

  // Returns each query's largest score.
  Quad score(int64_t first, int64_t column, Quad* scores) const {
    Quad for_content[kQueries][kMostQuads], for_position[kQueries][kMostQuads];
    for (int n = 0; n < kQueries; ++n) {
      for (int64_t c = 0; c < quads_; ++c) {
        const Quad query = at(kQ, std::min(first + n, rows_ - 1), column)[c];
        for_content[n][c] = query + at(kContentBias, 0, column)[c];
        for_position[n][c] = query + at(kPositionBias, 0, column)[c];
      }
    }
    Quad largest = Quad{} - INFINITY;
    for (int64_t j = 0; j < rows_; ++j) {
      const Quad* key = at(kK, j, column);
      const Quad* relative[kQueries];
      for (int n = 0; n < kQueries; ++n)
        relative[n] = at(kR, std::clamp<int64_t>(offsets_ / 2 + first + n - j, 0, offsets_ - 1), column);
      Quad sums[kQueries] = {};
      for (int64_t c = 0; c < quads_; ++c) {
#pragma GCC unroll 4
        for (int n = 0; n < kQueries; ++n)
          sums[n] += for_content[n][c] * key[c] + for_position[n][c] * relative[n][c];
      }
      scores[j] = Quad{total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])} * options_.scale;
      largest = scores[j] > largest ? scores[j] : largest;
    }
    return largest;
  }

  op::RelativeAttention options_;
  int64_t rows_, width_, offsets_, quads_;
  std::array<const float*, kInputs> inputs_{};
  float* result_;
};

// y += taps * x, where x has one value for all channels unless `each`.
void add_tap(const float* taps, const float* x, bool each, int64_t channels, float* y) {
  int64_t c = 0;
  for (; c + 4 <= channels; c += 4) {
    const Quad value = each ? *reinterpret_cast<const Quad*>(x + c) : Quad{} + *x;
    *reinterpret_cast<Quad*>(y + c) += *reinterpret_cast<const Quad*>(taps + c) * value;
  }
  for (; c < channels; ++c) y[c] += taps[c] * x[each ? c : 0];
}

}  // namespace

Task make_depthwise(const TaskContext& context) {
  const Step& step = context.step;
  const auto options = step.options<op::Depthwise>();
  const Shape in = step.inputs[0].shape, out = step.outputs[0].shape;
  const float *x = floats(step.inputs[0]), *taps = floats(step.inputs[1]), *bias = floats(step.inputs[2]);
  float* result = floats(step.outputs[0]);
  return [=, &pool = context.workers.pool] {
    pool.for_each(out[0] * out[1], out[0] * out[1], [&](int64_t row, int /*thread*/) {
      float* y = std::copy_n(bias, out[2], result + row * out[2]) - out[2];
      for (int tap = 0; tap < options.size_time * options.size_across; ++tap) {
        const int64_t time =
            row / out[1] * options.stride + tap / options.size_across - options.size_time / 2;
        const int64_t across =
            row % out[1] * options.stride + tap % options.size_across - options.size_across / 2;
        if (time < 0 || time >= in[0] || across < 0 || across >= in[1]) continue;
        add_tap(taps + tap * out[2], x + (time * in[1] + across) * in[2], in[2] == out[2], out[2], y);
      }
    });
  };
}

Task make_relative_attention(const TaskContext& context) {
  const RelativeAttention attention(context.step);
  context.workers.reserve_own(attention.scratch_bytes());
  return [attention, &workers = context.workers] {
    workers.pool.for_each(attention.tiles(), attention.tiles(), [&](int64_t tile, int thread) {
      attention.run(tile, workers.own[thread].as<float>());
    });
  };
}

}  // namespace ingot::cpu
