// Ways to share a step's elements among the threads.
#pragma once

#include <array>

#include <cmath>

#include "backends/cpu/task.h"
#include "runtime/walk.h"

namespace ingot::cpu {

// Less work than this, in elements that are merely copied, is done before another thread could have started.
inline constexpr int64_t kLeastWorkToShare = 8192;

// Calls body(row, thread) for each row, where a row is about `cost` elements of work.
Task for_rows(const TaskContext& context, int64_t rows, int64_t cost, auto body) {
  const int64_t bundle = ceil_div(kLeastWorkToShare, std::max<int64_t>(cost, 1));
  return [=, &pool = context.workers.pool]() mutable {
    pool.run(ceil_div(rows, bundle), rows, [&](int64_t first, int64_t last, int thread) {
      for (int64_t row = first * bundle; row < std::min(last * bundle, rows); ++row) body(row, thread);
    });
  };
}

// Calls body(row, input, result) with the start of each row of the first input and of the result.
Task map_rows(const TaskContext& context, auto body) {
  const Tensor& x = context.step.inputs[0];
  const Tensor& y = context.step.outputs[0];
  return for_rows(context, y.rows(), y.width(),
                  [body, from = floats(x), x_width = x.width(), to = floats(y), y_width = y.width()](
                      int64_t row, int /*thread*/) { body(row, from + row * x_width, to + row * y_width); });
}

// Fills each row of the result by fetch(index, row, thread), or with zeros if its index is not below `count`.
Task look_up(const TaskContext& context, const Tensor& indices, int64_t count, auto fetch) {
  const Tensor& y = context.step.outputs[0];
  return for_rows(
      context, y.rows(), y.width(),
      [=, index = integers(indices), to = floats(y), width = y.width()](int64_t row, int thread) mutable {
        const std::span out(to + row * width, width);
        if (index[row] >= 0 && index[row] < count) return fetch(index[row], out, thread);
        std::ranges::fill(out, 0.0F);
      });
}

// One step of a running sum, product, maximum or minimum. Integers wrap around.
template <typename T>
T running(op::Arithmetic arithmetic, T total, T next) {
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
  if (arithmetic == op::Arithmetic::kAdd) return static_cast<T>(Wide{total} + next);
  if (arithmetic == op::Arithmetic::kMultiply) return static_cast<T>(Wide{total} * next);
  return (arithmetic == op::Arithmetic::kMaximum ? next > total : next < total) || std::isnan(next) ? next
                                                                                                    : total;
}

// A stretch of a walk's last axis.
struct Run {
  int64_t index = 0;  // of its first place
  int64_t count = 0;
  std::array<int64_t, 3> at{};  // its start in each tensor
  std::array<int64_t, 3> step{};
};

// Calls body(run) on runs that cover the walk. They come in tiles of the last two axes, which saves dividing
// for each short row and lets a transposition use whole cache lines.
Task for_runs(const TaskContext& context, const Walk& walk, std::function<void(const Run&)> body);

}  // namespace ingot::cpu
