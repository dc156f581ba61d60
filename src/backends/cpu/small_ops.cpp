// The ops that work a row at a time.
#include <cmath>

#include "backends/cpu/loops.h"
#include "base/sampling.h"
#include "ir/ops.h"
#include "quant/packing.h"

namespace ingot::cpu {
namespace {

// Calls body(row, input, result) with the start of each row of the first input and of the result.
Task map_rows(const TaskContext& context, auto body) {
  const Tensor& x = context.step.inputs[0];
  const Tensor& y = context.step.outputs[0];
  return for_rows(context, y.rows(), y.width(),
                  [body, from = floats(x), x_width = x.width(), to = floats(y), y_width = y.width()](
                      int64_t row, int /*thread*/) { body(row, from + row * x_width, to + row * y_width); });
}

Task unary(const TaskContext& context) {
  const auto options = context.step.options<op::Unary>();
  const int64_t width = context.step.outputs[0].width();
  return map_rows(context, [=, kernel = context.kernels.unary](int64_t /*row*/, const float* x, float* y) {
    kernel(x, width, options, y);
  });
}

Task gated(const TaskContext& context) {
  const op::Activation activation = context.step.options<op::Gated>().activation;
  const int64_t pairs = context.step.outputs[0].width();
  return map_rows(context, [=, kernel = context.kernels.gated](int64_t /*row*/, const float* x, float* y) {
    kernel(x, pairs, activation, y);
  });
}

Task norm(const TaskContext& context) {
  const Step& step = context.step;
  const auto options = step.options<op::Norm>();
  const Normalization how{floats(step.inputs[1]), floats(step.input(2)), options.epsilon, options.centred};
  const int64_t width = step.outputs[0].width(), size = step.inputs[1].width();
  return map_rows(context,
                  [=, kernel = context.kernels.normalize](int64_t /*row*/, const float* x, float* y) {
                    for (int64_t at = 0; at < width; at += size) kernel(x + at, size, how, y + at);
                  });
}

Task rope(const TaskContext& context) {
  const Step& step = context.step;
  const int64_t width = step.outputs[0].width(), size = step.options<op::Rope>().head_size;
  const int64_t turned = step.inputs[1].width();
  const float* table = floats(step.inputs[1]);
  return map_rows(context, [=, kernel = context.kernels.rotate](int64_t row, const float* x, float* y) {
    for (int64_t at = 0; at < width; at += size)
      kernel(x + at, size, table + row * turned, turned / 2, y + at);
  });
}

Task slice(const TaskContext& context) {
  return map_rows(context,
                  [options = context.step.options<op::Slice>()](int64_t /*row*/, const float* x, float* y) {
                    std::copy_n(x + options.start, options.width, y);
                  });
}

Task unfold(const TaskContext& context) {
  const auto options = context.step.options<op::Unfold>();
  const Tensor& x = context.step.inputs[0];
  const Tensor& y = context.step.outputs[0];
  return for_rows(context, y.rows(), y.width(),
                  [options, from = floats(x), to = floats(y), times = x.rows(), width = x.width()](
                      int64_t row, int /*thread*/) {
                    for (int64_t tap = 0; tap < options.size; ++tap) {
                      const int64_t time = row * options.stride - options.before + tap;
                      float* out = to + (row * options.size + tap) * width;
                      if (time >= 0 && time < times) {
                        std::copy_n(from + time * width, width, out);
                      } else {
                        std::fill_n(out, width, 0.0F);
                      }
                    }
                  });
}

Task rotary(const TaskContext& context) {
  constexpr int64_t kSineCost = 64;
  const Step& step = context.step;
  const double amplitude = step.options<op::Rotary>().amplitude;
  const int32_t* positions = integers(step.inputs[0]);
  const float* frequencies = floats(step.inputs[1]);
  const int64_t pairs = step.inputs[1].width();
  float* result = floats(step.outputs[0]);
  return for_rows(context, step.outputs[0].rows(), pairs * kSineCost, [=](int64_t row, int /*thread*/) {
    for (int64_t pair = 0; pair < pairs; ++pair) {
      // In float32 an angle at position 100,000 would be off by 0.004.
      const double angle = positions[row] * double{frequencies[pair]};
      result[2 * row * pairs + pair] = static_cast<float>(amplitude * std::cos(angle));
      result[(2 * row + 1) * pairs + pair] = static_cast<float>(amplitude * std::sin(angle));
    }
  });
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

Task take_rows(const TaskContext& context) {
  const Tensor& x = context.step.inputs[0];
  return look_up(context, context.step.inputs[1], x.rows(),
                 [from = floats(x)](int64_t index, std::span<float> out, int /*thread*/) {
                   std::copy_n(from + index * out.size(), out.size(), out.begin());
                 });
}

Task embed(const TaskContext& context) {
  const PackedMatrix matrix = static_cast<const Matrix*>(context.step.inputs[1].matrix)->packed;
  std::vector rows(context.workers.pool.threads(), PackedRow(matrix.packing));
  return look_up(context, context.step.inputs[0], matrix.packing.rows,
                 [=](int64_t id, std::span<float> out, int thread) mutable {
                   get_row(matrix, id, rows[thread]);
                   decode_row(rows[thread], matrix.packing.format, out);
                 });
}

int32_t draw(std::span<const float> logits, const op::SampleSettings& settings, std::vector<float>& scratch) {
  const std::optional<int32_t> likeliest = likeliest_id(logits);
  if (!likeliest) return op::kBrokenLogits;
  if (!(settings.temperature > 0) || logits[*likeliest] == -INFINITY) return *likeliest;
  const Filters filters{settings.temperature, settings.top_k, settings.top_p, settings.min_p};
  const float floor = least_kept_logit(logits, logits[*likeliest], filters, scratch);
  return draw_id(logits, *likeliest, floor, settings.temperature, settings.key);
}

Task sample(const TaskContext& context) {
  const Step& step = context.step;
  const float* logits = floats(step.inputs[0]);
  const int64_t width = step.inputs[0].width();
  const auto* settings = host_data<op::SampleSettings>(step.inputs[1].region);
  int32_t* ids = integers(step.outputs[0]);
  auto& scratch = context.workers.candidates;
  for (std::vector<float>& candidates : scratch) candidates.reserve(width);
  return for_rows(context, step.inputs[0].rows(), width, [=, &scratch](int64_t row, int thread) {
    const auto count = static_cast<size_t>(std::clamp<int64_t>(settings[row].limit, 0, width));
    ids[row] = draw({logits + row * width, count}, settings[row], scratch[thread]);
  });
}

constexpr std::pair<std::string_view, TaskMaker> kSmallOps[] = {
    {op::Binary::kName, make_binary},
    {op::Embed::kName, embed},
    {op::Gated::kName, gated},
    {op::Norm::kName, norm},
    {op::Rope::kName, rope},
    {op::Rotary::kName, rotary},
    {op::Sample::kName, sample},
    {op::Slice::kName, slice},
    {op::TakeRows::kName, take_rows},
    {op::Unary::kName, unary},
    {op::Unfold::kName, unfold},
    {op::Depthwise::kName, make_depthwise},
    {op::RelativeAttention::kName, make_relative_attention},
    {op::CausalConv::kName, make_causal_conv},
    {op::GatedDelta::kName, make_gated_delta},
    {op::Mixture::kName, make_mixture},
    {op::Transpose::kName, make_moves},
    {op::Narrow::kName, make_moves},
    {op::Overwrite::kName, make_moves},
    {op::Expand::kName, make_moves},
    {op::Concat::kName, make_moves},
    {op::Math::kName, make_math},
    {op::Where::kName, make_where},
    {op::Iota::kName, make_iota},
    {op::Gather::kName, make_gather},
    {op::Scatter::kName, make_scatter},
    {op::Reduce::kName, make_reduce},
    {op::Cumulate::kName, make_cumulate},
    {op::Softmax::kName, make_softmax},
    {op::TopK::kName, make_top_k},
    {op::Matmul::kName, make_matmul},
    {op::Attend::kName, make_attend},
    {op::Patches::kName, make_patches},
    {op::Pool::kName, make_pool},
};

}  // namespace

TaskMaker find_small_op(std::string_view op) { return kernel_for(op, kSmallOps); }

}  // namespace ingot::cpu
