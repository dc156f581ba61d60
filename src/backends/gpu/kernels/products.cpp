#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/walk.h"

namespace ingot::gpu {
namespace {

// Matrices within a region; `stride` leads from one of their rows to the next.
struct Matrices {
  Region region;
  int64_t stride = 0;
  int64_t start = 0;
};

struct Sizes {
  int64_t rows, columns, depth;
};

void multiply(Planner& planner, const Walk& batches, Sizes sizes, Matrices a, Matrices b, bool transposed,
              Matrices y) {
  constexpr int64_t kTileRows = 32, kTileColumns = 64;
  const int64_t tiles =
      element_count(batches.shape) * ceil_div(sizes.rows, kTileRows) * ceil_div(sizes.columns, kTileColumns);
  planner.launch(with_walk(
      batches, op::Matmul::kMostBatchAxes,
      {.shader = "matmul_dense",
       .constants = {transposed},
       .parameters = {sizes.rows, sizes.columns, sizes.depth, a.start, a.stride, b.stride, y.start, y.stride},
       .reads = {a.region, b.region},
       .writes = {y.region},
       .groups = {std::min(tiles, kMostGroups), 1, 1}}));
}

// In one dispatch, if the heads are whole quads and their tiles fit shared memory.
bool try_flash_attention(Planner& planner, const Step& step) {
  constexpr int64_t kTile = 32;
  using enum op::Attend::Input;
  const Tensor &q = step.inputs[kQ], &v = step.inputs[kV], mask = step.input(kMask);
  const int64_t shared_bytes =
      kTile * (2 * (q.width() + 4) + v.width() + 2 * (kTile + 4) + 1) * kElementBytes;
  const std::array groups = {ceil_div(q.shape[1], kTile), q.shape[2], q.shape[0]};
  if (q.width() % 4 != 0 || v.width() % 4 != 0 || shared_bytes > planner.device().shared_memory ||
      std::ranges::max(groups) > kMostGroups)
    return false;
  const auto options = step.options<op::Attend>();
  const Shape strides = broadcast_strides(mask.shape, 4);
  planner.launch({.shader = "attend",
                  .constants = {q.width() / 4, v.width() / 4, static_cast<bool>(mask), options.causal,
                                options.hidden_is_nan},
                  .parameters = {q.shape[1], v.shape[1], q.shape[2], v.shape[2], options.scale, strides[0],
                                 strides[1], strides[2], strides[3]},
                  .reads = {q.region, step.inputs[kK].region, v.region, mask.region},
                  .writes = {step.outputs[0].region},
                  .groups = groups});
  return true;
}

}  // namespace

void matmul(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const Tensor &a = step.inputs[0], &b = step.inputs[1], &y = step.outputs[0];
  multiply(planner, batch_walk(step), {y.shape[y.shape.size() - 2], y.width(), a.width()},
           {a.region, a.width()}, {b.region, b.width()}, step.options<op::Matmul>().transposed,
           {y.region, y.width()});
}

// Otherwise scores, softmax and values in three dispatches, for as many queries at a time as the scratch
// memory holds.
void attend(Planner& planner, const Step& step, const Plan& /*plan*/) {
  if (try_flash_attention(planner, step)) return;
  constexpr int64_t kMostScores = 16 << 20;
  using enum op::Attend::Input;
  const Tensor &q = step.inputs[kQ], &k = step.inputs[kK], &v = step.inputs[kV], &y = step.outputs[0];
  const int64_t batch = q.shape[0], queries = q.shape[1], heads = q.shape[2], keys = k.shape[1],
                kv_heads = k.shape[2];
  const int64_t sharing = heads / kv_heads;
  // Over the batch, the key heads, and the query heads that share one.
  const Shape matrices = {batch, kv_heads, sharing};
  const auto by_head = [&](const Tensor& x) {
    return Shape{x.elements() / batch, sharing * x.width(), x.width()};
  };
  const auto by_kv_head = [&](const Tensor& x) { return Shape{x.elements() / batch, x.width(), 0}; };

  const int64_t at_once = std::clamp<int64_t>(kMostScores / (batch * heads * keys), 1, queries);
  for (int64_t first = 0; first < queries; first += at_once) {
    const int64_t count = std::min(at_once, queries - first), rows = batch * heads * count;
    const Shape in_scratch = {heads * count * keys, sharing * count * keys, count * keys};
    planner.reuse_scratch();
    const Region scores = planner.scratch(rows * keys * kElementBytes),
                 weights = planner.scratch(scores.size);
    multiply(planner, {matrices, {by_head(q), by_kv_head(k), in_scratch}}, {count, keys, q.width()},
             {q.region, heads * q.width(), first * heads * q.width()}, {k.region, kv_heads * k.width()}, true,
             {scores, keys});
    launch_softmax(
        planner,
        {scores, rows, keys, false, step.options<op::Attend>(), step.input(kMask), heads, count, first},
        weights);
    multiply(planner, {matrices, {in_scratch, by_kv_head(v), by_head(y)}}, {count, v.width(), keys},
             {weights, keys}, {v.region, kv_heads * v.width()}, false,
             {y.region, heads * y.width(), first * heads * y.width()});
  }
}

}  // namespace ingot::gpu
