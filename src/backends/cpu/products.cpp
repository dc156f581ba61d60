// Products of activations. The right-hand matrices are first packed into panels, as weights are at export.
#include "ir/ops/products.h"

#include "backends/cpu/loops.h"

namespace ingot::cpu {
namespace {

// Whole tiles of every instruction set.
constexpr int64_t kBandRows = 24;

// Equal [depth, columns] matrices, each stored as [panel][depth][kPanelRows].
struct Panels {
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t depth_stride = 0;  // in the source
  int64_t column_stride = 0;

  int64_t count() const { return ceil_div(columns, kPanelRows); }
  int64_t panel_floats() const { return depth * kPanelRows; }
  int64_t matrix_floats() const { return count() * panel_floats(); }

  void pack(const float* source, int64_t panel, float factor, float* matrix) const {
    const int64_t width = std::min<int64_t>(kPanelRows, columns - panel * kPanelRows);
    source += panel * kPanelRows * column_stride;
    float* to = matrix + panel * panel_floats();
    for (int64_t k = 0; k < depth; ++k, source += depth_stride, to += kPanelRows) {
      if (width < kPanelRows) std::fill_n(to, kPanelRows, 0.0F);
      for (int64_t column = 0; column < width; ++column) to[column] = source[column * column_stride] * factor;
    }
  }

  DenseProduct product(const float* matrix) const {
    return {.panels = matrix, .panel_stride = panel_floats(), .depth = depth, .columns = columns};
  }
};

class MatmulTask {
 public:
  explicit MatmulTask(const TaskContext& context)
      : kernels_(context.kernels),
        workers_(context.workers),
        batches_(batch_walk(context.step)),
        a_(floats(context.step.inputs[0])),
        b_(floats(context.step.inputs[1])),
        result_(floats(context.step.outputs[0])) {
    const Shape& shape = context.step.outputs[0].shape;
    const int64_t depth = context.step.inputs[0].width(), columns = shape.back();
    panels_ = context.step.options<op::Matmul>().transposed ? Panels{depth, columns, 1, depth}
                                                            : Panels{depth, columns, columns, 1};
    rows_ = shape[shape.size() - 2];
    matrices_ = context.step.inputs[1].elements() / (depth * columns);
    workers_.shared.reserve(matrices_ * panels_.matrix_floats() * kElementBytes);
  }

  void operator()() const {
    auto* packed = workers_.shared.as<float>();
    const int64_t size = panels_.depth * panels_.columns, bands = ceil_div(rows_, kBandRows);
    workers_.pool.for_each(matrices_ * panels_.count(), INT32_MAX, [&](int64_t item, int /*thread*/) {
      const int64_t matrix = item / panels_.count();
      panels_.pack(b_ + matrix * size, item % panels_.count(), 1, packed + matrix * panels_.matrix_floats());
    });
    workers_.pool.for_each(
        element_count(batches_.shape) * bands, INT32_MAX, [&](int64_t item, int /*thread*/) {
          const int64_t batch = item / bands, row = item % bands * kBandRows;
          kernels_.multiply_dense(
              panels_.product(packed + batches_.position(1, batch) / size * panels_.matrix_floats()),
              std::min(kBandRows, rows_ - row), a_ + batches_.position(0, batch) + row * panels_.depth,
              panels_.depth, result_ + batches_.position(2, batch) + row * panels_.columns, panels_.columns);
        });
  }

 private:
  const Kernels& kernels_;
  Workers& workers_;
  Walk batches_;
  const float *a_, *b_;
  float* result_;
  Panels panels_;
  int64_t rows_ = 0, matrices_ = 0;
};

// A band of one head's queries at a time, so that its scores stay in the cache.
class AttendTask {
 public:
  explicit AttendTask(const TaskContext& context)
      : kernels_(context.kernels), workers_(context.workers), options_(context.step.options<op::Attend>()) {
    const Step& step = context.step;
    const Shape &q = step.inputs[kQ].shape, &v = step.inputs[kV].shape;
    batches_ = q[0], queries_ = q[1], heads_ = q[2], kv_heads_ = v[2];
    keys_ = {q[3], v[1], 1, kv_heads_ * q[3]};
    values_ = {v[1], v[3], kv_heads_ * v[3], 1};
    for (size_t input = 0; input < inputs_.size(); ++input) inputs_[input] = floats(step.input(input));
    mask_strides_ = broadcast_strides(step.input(kMask).shape, 4);
    result_ = floats(step.outputs[0]);
    workers_.shared.reserve(batches_ * kv_heads_ * head_floats() * kElementBytes);
    workers_.reserve_own(kBandRows * keys_.columns * kElementBytes);
  }

  void operator()() const {
    const int64_t panels = keys_.count() + values_.count(), bands = ceil_div(queries_, kBandRows);
    workers_.pool.for_each(batches_ * kv_heads_ * panels, INT32_MAX, [&](int64_t item, int /*thread*/) {
      pack(item / panels / kv_heads_, item / panels % kv_heads_, item % panels);
    });
    workers_.pool.for_each(batches_ * heads_ * bands, INT32_MAX, [&](int64_t item, int thread) {
      attend(item / bands / heads_, item / bands % heads_, item % bands * kBandRows,
             workers_.own[thread].as<float>());
    });
  }

 private:
  using enum op::Attend::Input;

  int64_t head_floats() const { return keys_.matrix_floats() + values_.matrix_floats(); }
  // Its keys, and then its values.
  float* packed(int64_t batch, int64_t kv_head) const {
    return workers_.shared.as<float>() + (batch * kv_heads_ + kv_head) * head_floats();
  }

  void pack(int64_t batch, int64_t kv_head, int64_t panel) const {
    const int64_t start = batch * keys_.columns * kv_heads_ + kv_head;
    float* to = packed(batch, kv_head);
    if (panel < keys_.count())
      return keys_.pack(inputs_[kK] + start * keys_.depth, panel, options_.scale, to);
    values_.pack(inputs_[kV] + start * values_.columns, panel - keys_.count(), 1, to + keys_.matrix_floats());
  }

  void attend(int64_t batch, int64_t head, int64_t first, float* scores) const {
    const int64_t rows = std::min(kBandRows, queries_ - first),
                  start = (batch * queries_ + first) * heads_ + head;
    const float* panels = packed(batch, head / (heads_ / kv_heads_));
    DenseProduct with_keys = keys_.product(panels),
                 with_values = values_.product(panels + keys_.matrix_floats());
    const int64_t width = options_.causal ? std::min(keys_.columns, first + rows) : keys_.columns;
    with_keys.columns = with_values.depth = width;

    kernels_.multiply_dense(with_keys, rows, inputs_[kQ] + start * keys_.depth, heads_ * keys_.depth, scores,
                            width);
    float totals[kBandRows];
    for (int64_t row = 0; row < rows; ++row) {
      float* line = scores + row * width;
      const int64_t seen = options_.causal ? std::min(width, first + row + 1) : width;
      if (inputs_[kMask] != nullptr) {
        const float* mask = inputs_[kMask] + batch * mask_strides_[0] + head * mask_strides_[1] +
                            (first + row) * mask_strides_[2];
        kernels_.binary(op::Arithmetic::kAdd, line, 1, mask, mask_strides_[3], seen, line);
      }
      totals[row] = kernels_.exponentiate(line, seen, line).total;
      std::fill(line + seen, line + width, 0.0F);
    }
    float* result = result_ + start * values_.columns;
    kernels_.multiply_dense(with_values, rows, scores, width, result, heads_ * values_.columns);
    for (int64_t row = 0; row < rows; ++row, result += heads_ * values_.columns) {
      if (totals[row] != 0 || options_.hidden_is_nan)
        kernels_.binary(op::Arithmetic::kDivide, result, 1, &totals[row], 0, values_.columns, result);
    }
  }

  const Kernels& kernels_;
  Workers& workers_;
  op::Attend options_;
  int64_t batches_ = 0, queries_ = 0, heads_ = 0, kv_heads_ = 0;
  Panels keys_, values_;
  std::array<const float*, kInputs> inputs_{};
  Shape mask_strides_;
  float* result_ = nullptr;
};

}  // namespace

Task make_matmul(const TaskContext& context) {
  const Tensor& y = context.step.outputs[0];
  if (context.step.inputs[0].width() > 0) return MatmulTask(context);
  return [to = floats(y), count = y.elements()] { std::fill_n(to, count, 0.0F); };
}

Task make_attend(const TaskContext& context) { return AttendTask(context); }

}  // namespace ingot::cpu
