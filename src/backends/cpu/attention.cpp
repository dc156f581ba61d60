#include <cmath>

#include "backends/cpu/loops.h"
#include "runtime/fused_ops.h"

namespace ingot::cpu {
namespace {

using op::FusedAttention;

// Queries that read a page while it is in the first-level cache.
constexpr int64_t kTileQueries = 48;
// Fewer keys than this are not worth a thread of their own.
constexpr int64_t kLeastKeysToSplit = 256;

// One head's rows lie too far apart for the processor to foresee them.
constexpr int64_t kRowsAhead = 6;

void prefetch(const float* from, int64_t size) {
  for (int64_t at = 0; at < size; at += kMostLanes) __builtin_prefetch(from + at);
}

// Heads that lie side by side in some columns of a tensor.
struct Heads {
  Heads(const Tensor& tensor, int64_t start, const Tensor& gains)
      : data(tensor ? floats(tensor) + start : nullptr),
        stride(tensor ? tensor.width() : 0),
        gain(floats(gains)) {}

  const float* data;  // null if absent
  int64_t stride;
  const float* gain;
};

// Some rows of one sequence.
struct RowTile {
  const SequenceRecord* sequence = nullptr;
  int64_t first_row = 0;
  int64_t rows = 0;
};

// First the new keys and values are stored, then tiles of queries attend.
class AttentionTask {
 public:
  explicit AttentionTask(const TaskContext& context)
      : AttentionTask(context, context.step, context.step.options<FusedAttention>()) {}

  void operator()() {
    ThreadPool& pool = workers_.pool;
    if (k_.data != nullptr) {
      pool.for_each(kv_heads_ * ceil_div(rows_, kPageTokens), 1,
                    [&](int64_t item, int thread) { store(item, thread); });
    }
    if (q_.data == nullptr) return;
    const int64_t units = cut_tiles() * kv_heads_;
    pool.for_each(units * splits_, 1, [&](int64_t item, int thread) {
      attend(item, thread);
      if (splits_ == 1) merge(item, thread);
    });
    if (splits_ > 1) pool.for_each(units, 1, [&](int64_t unit, int thread) { merge(unit, thread); });
  }

 private:
  AttentionTask(const TaskContext& context, const Step& step, const FusedAttention& options)
      : kernels_(context.kernels),
        workers_(context.workers),
        options_(options),
        q_(step.inputs[FusedAttention::kQ], options.q_start, step.inputs[FusedAttention::kQGain]),
        k_(step.inputs[FusedAttention::kK], options.k_start, step.inputs[FusedAttention::kKGain]),
        v_(step.inputs[FusedAttention::kV], options.v_start, {}),
        rotary_(step.inputs[FusedAttention::kRotary], 0, {}),
        sinks_(floats(step.inputs[FusedAttention::kSinks])),
        ahead_(floats(step.inputs[FusedAttention::kAhead])),
        bias_(step.inputs[FusedAttention::kBias], 0, {}),
        batch_(host_data<int32_t>(context.plan.batch), context.plan.batch_shape, step.state->group),
        cache_{.pool = host_data<std::byte>(step.pages.whole()),
               .page_bytes = step.state->page_bytes(),
               .words = host_data<int32_t>(context.plan.batch),
               .head_size = step.state->head_size,
               .value_size = step.state->values_are_keys() ? 0 : step.state->value_head_size(),
               .encoding = step.state->encoding},
        sequences_(context.plan.batch_shape.sequences),
        rows_(context.plan.batch_shape.rows),
        kv_heads_(step.state->kv_heads),
        size_(step.state->head_size),
        value_size_(step.state->value_head_size()),
        stride_(round_up(std::max(size_, value_size_), kMostLanes)) {
    workers_.reserve_own(stride_ * kElementBytes);
    if (q_.data != nullptr) plan_tiles(step.outputs[0], context.plan.batch_shape, step.state->group);
  }

  void plan_tiles(const Tensor& result, const BatchShape& shape, int group) {
    result_ = floats(result);
    ratio_ = result.width() / (kv_heads_ * value_size_);
    tile_rows_ = std::clamp<int64_t>(kTileQueries / ratio_, 1, shape.longest_run);
    tile_queries_ = round_up(tile_rows_ * ratio_, kMostLanes);
    tiles_.resize(shape.sequences + shape.rows / tile_rows_);

    const int64_t threads = workers_.pool.threads();
    const int64_t units = std::max(shape.sequences, ceil_div(shape.rows, tile_rows_)) * kv_heads_;
    const int64_t window = options_.attention.window;
    const int64_t bound = shape.key_bounds[group];
    const int64_t keys = window > 0 ? std::min(window, bound) : bound;
    if (threads > 1)
      splits_ = std::max<int64_t>(1, std::min(ceil_div(4 * threads, units), keys / kLeastKeysToSplit));

    // Results wait in shared memory if they are to be merged, and otherwise in the thread's own.
    partial_bytes_ = tile_queries_ * (stride_ * kElementBytes + static_cast<int64_t>(sizeof(SoftmaxState)));
    queries_bytes_ = tile_queries_ * (stride_ * kElementBytes + static_cast<int64_t>(sizeof(Range)));
    const int64_t turned_bytes = cache_.value_size > 0 ? 0 : (kPageTokens + 1) * stride_ * kElementBytes;
    workers_.reserve_own(queries_bytes_ + partial_bytes_ + turned_bytes);
    if (splits_ > 1) workers_.shared.reserve(std::ssize(tiles_) * kv_heads_ * splits_ * partial_bytes_);
  }

  // Later rows see more keys, so they go first. Returns the number of tiles.
  int64_t cut_tiles() {
    int64_t count = 0;
    for (int64_t index = 0; index < sequences_; ++index) {
      const SequenceRecord& sequence = batch_.sequence(index);
      for (int64_t start = round_up(sequence.rows, tile_rows_) - tile_rows_; start >= 0;
           start -= tile_rows_) {
        tiles_[count++] = {&sequence, sequence.first_row + start,
                           std::min(tile_rows_, sequence.rows - start)};
      }
    }
    return count;
  }

  HeadCache cache_of(const SequenceRecord& sequence, int64_t kv_head) const {
    HeadCache cache = cache_;
    cache.pool += kv_head * (cache.page_bytes / kv_heads_);
    cache.table = sequence.table;
    return cache;
  }

  // Normalizes and rotates one head. Returns where it then lies, which is `room` unless there was nothing to
  // do.
  const float* prepare(const Heads& heads, int64_t row, int64_t head, float* room) const {
    const float* from = heads.data + row * heads.stride + head * size_;
    if (heads.gain != nullptr) {
      kernels_.normalize(from, size_, {.gain = heads.gain, .epsilon = options_.epsilon}, room);
      from = room;
    }
    if (rotary_.data == nullptr) return from;
    kernels_.rotate(from, size_, rotary_.data + row * rotary_.stride, rotary_.stride / 2, room);
    return room;
  }

  void store(int64_t item, int thread) const {
    const int64_t head = item % kv_heads_, first_row = item / kv_heads_ * kPageTokens;
    for (int64_t row = first_row; row < std::min(first_row + kPageTokens, rows_); ++row) {
      if (const int64_t later = row + kRowsAhead; later < rows_) {
        prefetch(k_.data + later * k_.stride + head * size_, size_);
        prefetch(v_.data + later * v_.stride + head * cache_.value_size, cache_.value_size);
      }
      const SequenceRecord& sequence = batch_.sequence_of_row(row);
      kernels_.remember(cache_of(sequence, head), sequence.position + row - sequence.first_row,
                        prepare(k_, row, head, workers_.own[thread].as<float>()),
                        v_.data + row * v_.stride + head * cache_.value_size);
    }
  }

  Range visible_keys(const SequenceRecord& sequence, int64_t row) const {
    const op::Attention& mask = options_.attention;
    if (!mask.causal) return {0, sequence.position + (k_.data != nullptr ? sequence.rows : 0)};
    const int64_t last = sequence.position + row - sequence.first_row + 1;
    const int64_t later = sequence.position + sequence.rows - last;
    return {mask.window > 0 ? std::max<int64_t>(last - mask.window, 0) : 0,
            last + (ahead_ != nullptr ? op::Attention::rows_ahead(ahead_[row], later) : 0)};
  }

  float* sums_of(int64_t item, int thread) const {
    return reinterpret_cast<float*>(splits_ > 1 ? workers_.shared.as<std::byte>() + item * partial_bytes_
                                                : workers_.own[thread].as<std::byte>() + queries_bytes_);
  }
  SoftmaxState* states_of(int64_t item, int thread) const {
    return reinterpret_cast<SoftmaxState*>(sums_of(item, thread) + tile_queries_ * stride_);
  }

  // Items count [tile][key head][split].
  void attend(int64_t item, int thread) const {
    const int64_t split = item % splits_, kv_head = item / splits_ % kv_heads_;
    const RowTile& tile = tiles_[item / splits_ / kv_heads_];
    const int64_t count = tile.rows * ratio_;
    auto* queries = workers_.own[thread].as<float>();
    auto* visible = reinterpret_cast<Range*>(queries + tile_queries_ * stride_);
    for (int64_t row = tile.first_row; row < tile.first_row + tile.rows; ++row)
      prefetch(q_.data + row * q_.stride + kv_head * ratio_ * size_, ratio_ * size_);
    for (int64_t query = 0; query < count; ++query) {
      const int64_t row = tile.first_row + query / ratio_;
      prefetch(result_ + ((row * kv_heads_ + kv_head) * ratio_ + query % ratio_) * value_size_, value_size_);
      float* room = queries + query * stride_;
      const float* head = prepare(q_, row, kv_head * ratio_ + query % ratio_, room);
      kernels_.unary(head, size_, {.scale = options_.attention.scale}, room);
      visible[query] = visible_keys(*tile.sequence, row);
    }
    const int64_t first_page = visible[0].first / kPageTokens;
    const int64_t pages = ceil_div(visible[count - 1].last, kPageTokens) - first_page;
    const auto boundary = [&](int64_t index) { return (first_page + pages * index / splits_) * kPageTokens; };
    kernels_.attend(
        cache_of(*tile.sequence, kv_head),
        {.count = count,
         .stride = stride_,
         .queries = queries,
         .visible = visible,
         .keys = {boundary(split), boundary(split + 1)},
         .soft_cap = options_.attention.soft_cap,
         .bias = {.table = bias_.data != nullptr ? bias_.data + kv_head * ratio_ * bias_.stride : nullptr,
                  .reach = bias_.stride / 2,
                  .heads = ratio_,
                  .position = tile.sequence->position + tile.first_row - tile.sequence->first_row},
         .sums = sums_of(item, thread),
         .states = states_of(item, thread),
         .turned_keys = workers_.own[thread].as<std::byte>() + queries_bytes_ + partial_bytes_});
  }

  // Joins the splits of one tile and key head, and divides by the softmax's total.
  void merge(int64_t unit, int thread) const {
    const RowTile& tile = tiles_[unit / kv_heads_];
    const int64_t first = unit * splits_, last = first + splits_;
    for (int64_t query = 0; query < tile.rows * ratio_; ++query) {
      const auto state = [&](int64_t item) { return states_of(item, thread)[query]; };
      const int64_t head = unit % kv_heads_ * ratio_ + query % ratio_;
      float largest = sinks_ != nullptr ? sinks_[head] : state(first).largest;
      for (int64_t item = first; item < last; ++item) largest = std::max(largest, state(item).largest);
      const auto weight = [&](int64_t item) { return std::exp(state(item).largest - largest); };
      float total = sinks_ != nullptr ? std::exp(sinks_[head] - largest) : 0;
      for (int64_t item = first; item < last; ++item) total += state(item).total * weight(item);

      const int64_t row = tile.first_row + query / ratio_;
      float* out = result_ + (row * kv_heads_ * ratio_ + head) * value_size_;
      std::fill_n(out, value_size_, 0.0F);
      if (total == 0) continue;  // there are no keys
      for (int64_t item = first; item < last; ++item) {
        kernels_.add_scaled(sums_of(item, thread) + query * stride_, value_size_, weight(item) / total, out);
      }
    }
  }

  const Kernels& kernels_;
  Workers& workers_;
  FusedAttention options_;
  Heads q_, k_, v_, rotary_;
  const float* sinks_;
  const float* ahead_;
  Heads bias_;
  BatchView batch_;
  HeadCache cache_;
  int64_t sequences_, rows_, kv_heads_, size_, value_size_, stride_;

  float* result_ = nullptr;
  int64_t ratio_ = 1;  // query heads to each key head
  int64_t tile_rows_ = 1;
  int64_t tile_queries_ = 1;  // rounded up, to keep what follows them aligned
  int64_t splits_ = 1;
  int64_t queries_bytes_ = 0;
  int64_t partial_bytes_ = 0;
  std::vector<RowTile> tiles_;
};

}  // namespace

Task make_attention(const TaskContext& context) { return AttentionTask(context); }

Task make_rotary(const TaskContext& context) {
  constexpr int64_t kSineCost = 64;
  const Step& step = context.step;
  const double amplitude = step.options<op::Rotary>().amplitude;
  const int32_t* positions = integers(step.inputs[0]);
  const float* frequencies = floats(step.inputs[1]);
  const int64_t pairs = step.inputs[1].width();
  const bool by_pair = step.inputs[0].shape.size() == 2;
  float* result = floats(step.outputs[0]);
  return for_rows(context, step.outputs[0].rows(), pairs * kSineCost, [=](int64_t row, int /*thread*/) {
    for (int64_t pair = 0; pair < pairs; ++pair) {
      // In float32 an angle at position 100,000 would be off by 0.004.
      const double angle = positions[by_pair ? row * pairs + pair : row] * double{frequencies[pair]};
      result[2 * row * pairs + pair] = static_cast<float>(amplitude * std::cos(angle));
      result[(2 * row + 1) * pairs + pair] = static_cast<float>(amplitude * std::sin(angle));
    }
  });
}

Task make_rope(const TaskContext& context) {
  const Step& step = context.step;
  const int64_t width = step.outputs[0].width(), size = step.options<op::Rope>().head_size;
  const int64_t turned = step.inputs[1].width();
  const float* table = floats(step.inputs[1]);
  return map_rows(context, [=, kernel = context.kernels.rotate](int64_t row, const float* x, float* y) {
    for (int64_t at = 0; at < width; at += size)
      kernel(x + at, size, table + row * turned, turned / 2, y + at);
  });
}

}  // namespace ingot::cpu
