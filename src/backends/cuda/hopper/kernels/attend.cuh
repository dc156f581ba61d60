// Attention over paged keys and values on Hopper, after FlashAttention-3: one warp copies, and each
// warpgroup takes the softmax of one block of keys while the matrix units work on the block before it.
//
// The query heads that share their keys are rows of one tile. For few rows, the context is split among
// blocks.
#pragma once

#include "backends/cuda/hopper/kernels/asynchronous.cuh"
#include "backends/cuda/hopper/kernels/pages.cuh"

namespace ingot::gpu::hopper {

template <int kHead_, PromptShape kShape = prompt_shape(kHead_)>
struct AttentionTiling {
  static constexpr int kHead = kHead_, kTeams = kShape.teams, kKeys = kShape.keys, kStages = kShape.stages;
  static constexpr int kUnitBlocks = kShape.unit_blocks, kRows = kShape.rows(), kFeatures = kShape.values;
  static constexpr int kThreads = (kTeams * kWarpgroup) + (kTeams > 1 ? kWarpgroup : kWarp);
  static_assert(kTeams <= 2);

  using Slab = uint8_t[kKeys * kSlabBytes];
  struct Shared {
    alignas(1024) Slab keys[kStages][kHead / kSlab];
    Slab values[kStages][kFeatures / kSlab];
    Ring<kStages> rings[2];
  };
};

// The grid is key heads x splits x parts of a head's result, then sequences, then tiles of rows.
template <typename T>
class AttentionBlock {
 public:
  __device__ AttentionBlock(const Attention& attention, typename T::Shared& shared)
      : p_(attention),
        shared_(shared),
        sequence_(p_.sequences[p_.first_sequence + blockIdx.y]),
        group_(p_.heads / p_.kv_heads),
        first_row_((gridDim.z - 1 - blockIdx.z) * T::kRows) {  // the longest first
    first_key_ = max(0, last_key_of(p_, sequence_, token_of(first_row_)) + 1 - p_.window);
    first_masked_ = reach_of(first_row_) + 1;
    end_key_ = reach_of(first_row_ + T::kRows - 1) + 1;
    const int first = first_key_ / T::kKeys, count = ((end_key_ + T::kKeys - 1) / T::kKeys) - first;
    first_block_ = first + (split() * count / p_.splits);
    end_block_ = first + ((split() + 1) * count / p_.splits);
  }

  __device__ bool has_rows() const { return first_row_ < sequence_.rows * group_; }

  // A lane for each slab of each page.
  __device__ void copy_pages() {
    constexpr int kSlabs = T::kHead / kSlab;
    const int lane = lane_index(), slab = lane % kSlabs, within = lane / kSlabs * kPageTokens;
    const auto page_for = [&](int block) {
      const int key = (block * T::kKeys) + within;
      const bool is_seen = within < T::kKeys && key < end_key_ && key + kPageTokens > first_key_;
      return is_seen ? page_of<T::kHead>(p_, sequence_, key, kv_head()) : nullptr;
    };
    Cursor<T::kStages> cursor;
    __half* next_page = page_for(first_block_);
    for (int block = first_block_; block < end_block_; ++block, cursor.advance()) {
      __half* page = next_page;
      next_page = page_for(block + 1);
      const int held = page == nullptr ? 0 : min(kPageTokens, end_key_ - (block * T::kKeys) - within);
      UNROLLED(kind, 2) {
        const int slabs = (kind == kKeys ? T::kHead : T::kFeatures) / kSlab;
        Ring<T::kStages>& ring = shared_.rings[kind];
        ring.await_empty(cursor);
        if (lane == 0) ring.expect(cursor, slabs * sizeof(typename T::Slab));
        __syncwarp();
        if (within >= T::kKeys || slab >= slabs) continue;
        uint8_t* to =
            (kind == kKeys ? shared_.keys[cursor.stage][slab] : shared_.values[cursor.stage][slab]) +
            (within * kSlabBytes);
        const __half* from = slab_of<T::kHead>(page, kind, slab + (kind * first_feature() / kSlab));
        if (held > 0) ring.copy(cursor, to, from, held * kSlabBytes);
        if (held < kPageTokens)
          ring.copy(cursor, to + (held * kSlabBytes), kZeros, (kPageTokens - held) * kSlabBytes);
      }
    }
  }

  __device__ void attend(int team) {
    row_ = first_row_ + (threadIdx.x / kWarp * 16) + (lane_index() / 4);
    load_queries();
    UNROLLED(i, T::kFeatures / 2) sums_[i] = 0;
    if (first_block_ < end_block_) {
      if (team == T::kTeams - 1) pass_turn(team);
      Cursor<T::kStages> keys, values;
      shared_.rings[0].await_full(keys);
      await_turn(team);
      start_scores(keys);
      if (team < T::kTeams - 1 || first_block_ + 1 < end_block_) pass_turn(team);
      finish_scores<0>(keys, first_block_);
      round_weights();
      for (int block = first_block_ + 1; block < end_block_; ++block) {
        shared_.rings[0].await_full(keys);
        await_turn(team);
        start_scores(keys);
        start_sums(values);
        if (team < T::kTeams - 1 || block + 1 < end_block_) pass_turn(team);
        finish_scores<1>(keys, block);
        finish_sums(values);
        UNROLLED(i, T::kFeatures / 2) sums_[i] *= decay_[i % 4 / 2];
        round_weights();
      }
      start_sums(values);
      finish_sums(values);
    }
    UNROLLED(r, 2) store(r);
  }

 private:
  __device__ int kv_head() const { return blockIdx.x % p_.kv_heads; }
  __device__ int split() const { return blockIdx.x / p_.kv_heads / (T::kHead / T::kFeatures); }
  __device__ int first_feature() const { return blockIdx.x / p_.kv_heads * T::kFeatures % T::kHead; }
  // Rows that hang over the end repeat the last token.
  __device__ int token_of(int row) const { return min(row / group_, sequence_.rows - 1); }
  __device__ int reach_of(int row) const {
    return last_key_of(p_, sequence_, token_of(row)) + rows_ahead(p_, sequence_, token_of(row));
  }
  __device__ int head_of(int row) const { return (kv_head() * group_) + (row % group_); }
  __device__ int64_t query_of(int row) const {
    return (int64_t{sequence_.first_row + token_of(row)} * p_.heads) + head_of(row);
  }

  // Warpgroups start their products in turn, so that one's softmax falls under another's products.
  __device__ static void await_turn(int team) {
    if (T::kTeams > 1) asm volatile("bar.sync %0, 256;" ::"r"(1 + team) : "memory");
  }
  __device__ static void pass_turn(int team) {
    if (T::kTeams > 1) asm volatile("bar.arrive %0, 256;" ::"r"(1 + ((team + 1) % T::kTeams)) : "memory");
  }

  __device__ void load_queries() {
    UNROLLED(r, 2) {
      const auto* pairs =
          static_cast<const uint32_t*>(p_.queries) + (query_of(row_ + (8 * r)) * T::kHead / 2);
      UNROLLED(i, T::kHead / 8)
      queries_[i / 2][(i % 2 * 2) + r] = __ldcg(pairs + (4 * i) + (threadIdx.x % 4));
    }
  }

  __device__ void start_scores(Cursor<T::kStages> at) {
    const uint64_t keys = describe(shared_.keys[at.stage]);
    cute::warpgroup_arrive();
    UNROLLED(step, T::kHead / 16) {
      multiply<typename Instructions<T::kKeys>::F16>(
          scores_, queries_[step], advanced(keys, (step / 4 * T::kKeys * kSlabBytes) + (step % 4 * 32)),
          step > 0);
    }
    cute::warpgroup_commit_batch();
  }

  __device__ void start_sums(Cursor<T::kStages> at) {
    shared_.rings[1].await_full(at);
    const uint64_t values = describe(shared_.values[at.stage], T::kKeys * kSlabBytes);
    pin(sums_);
    cute::warpgroup_arrive();
    UNROLLED(step, T::kKeys / 16) {
      multiply<typename Instructions<T::kFeatures>::F16Transposed>(sums_, weights_[step],
                                                                   advanced(values, step * 16 * kSlabBytes));
    }
    cute::warpgroup_commit_batch();
  }

  __device__ void finish_sums(Cursor<T::kStages>& at) {
    cute::warpgroup_wait<0>();
    pin(sums_);
    shared_.rings[1].release(at.stage);
    at.advance();
  }

  // `change_for` takes a row, and gives what changes that row's score for a key.
  __device__ void for_each_score(int first_key, auto change_for) {
    UNROLLED(r, 2) {
      const auto change = change_for(row_ + (8 * r));
      UNROLLED(i, T::kKeys / 4) {
        float& score = scores_[(i / 2 * 4) + (2 * r) + (i % 2)];
        score = change(first_key + (i / 2 * 8) + (lane_index() % 4 * 2) + (i % 2), score);
      }
    }
  }

  // Turns scores into weights, relative to the largest score so far.
  template <int kLaterProducts>
  __device__ void finish_scores(Cursor<T::kStages>& at, int block) {
    cute::warpgroup_wait<kLaterProducts>();
    pin(scores_);
    shared_.rings[0].release(at.stage);
    at.advance();
    if (p_.soft_cap > 0) {
      UNROLLED(i, T::kKeys / 2) scores_[i] = capped(p_, scores_[i]);
    }
    const int first = block * T::kKeys;
    if (p_.bias != nullptr) {
      for_each_score(first, [&](int row) {
        return [this, head = head_of(row), position = sequence_.position + token_of(row)](
                   int key, float score) { return score + bias_of(p_, head, key - position); };
      });
    }
    if (first + T::kKeys > first_masked_ || first < end_key_ - p_.window) {
      for_each_score(first, [&](int row) {
        const int token = token_of(row), reach = reach_of(row);
        const uint32_t seen = p_.window + static_cast<uint32_t>(reach - last_key_of(p_, sequence_, token));
        return [=](int key, float score) {
          return static_cast<uint32_t>(reach - key) >= seen ? -INFINITY : score;
        };
      });
    }
    UNROLLED(r, 2) {
      float largest = largest_[r];
      UNROLLED(i, T::kKeys / 4) largest = fmaxf(largest, scores_[(i / 2 * 4) + (2 * r) + (i % 2)]);
      largest = lane_max<0, 2>(largest);
      decay_[r] = fast_exp2(largest_[r] - largest);
      largest_[r] = largest;
      float mass = 0;
      UNROLLED(i, T::kKeys / 4) {
        float& score = scores_[(i / 2 * 4) + (2 * r) + (i % 2)];
        score = fast_exp2(score - largest);
        mass += score;
      }
      mass_[r] = fmaf(mass_[r], decay_[r], mass);
    }
    pin(scores_);
  }

  __device__ void round_weights() {
    UNROLLED(i, T::kKeys / 4) {
      weights_[i / 4][i % 4] = pack_f16(scores_[2 * i], scores_[(2 * i) + 1]);
      cute::warpgroup_fence_operand(weights_[i / 4][i % 4]);
    }
    pin(sums_);
  }

  __device__ void store(int r) {
    const Weighted whole{.largest = largest_[r], .mass = lane_sum<0, 2>(mass_[r])};
    const int row = row_ + (8 * r), column = first_feature() + (threadIdx.x % 4 * 2);
    if (row >= sequence_.rows * group_) return;
    const int token = sequence_.first_row + token_of(row), head = head_of(row);
    const float* sums = &sums_[2 * r];
    if (p_.splits > 1) {
      float2* part = part_of<T::kHead>(p_, token, head, split());
      UNROLLED(j, T::kFeatures / 8) part[(4 * j) + (column / 2)] = {sums[4 * j], sums[(4 * j) + 1]};
      if (column == 0) part[T::kHead / 2] = {whole.largest, whole.mass};
      return;
    }
    const float factor = whole.factor(p_, head);
    UNROLLED(j, T::kFeatures / 8) {
      store_pair(p_.y, token, (head * T::kHead) + column + (8 * j),
                 {sums[4 * j] * factor, sums[(4 * j) + 1] * factor});
    }
  }

  const Attention& p_;
  typename T::Shared& shared_;
  const Sequence sequence_;
  const int group_;
  const int first_row_;
  int first_key_, end_key_;
  int first_masked_;  // of the keys that not every row sees, but for the window
  int first_block_, end_block_;

  int row_;  // the first of a thread's two
  Fragment queries_[T::kHead / 16];
  Fragment weights_[T::kKeys / 16];
  float scores_[T::kKeys / 2];
  float sums_[T::kFeatures / 2];
  float largest_[2] = {kLowest, kLowest};
  float mass_[2] = {};
  float decay_[2];
};

template <typename T>
__device__ void attend(const Attention& p) {
  auto& shared = shared_memory<typename T::Shared>();
  if (threadIdx.x < 2) shared.rings[threadIdx.x].init(/*producers=*/1, /*consumers=*/4 * T::kTeams);
  __syncthreads();
  release_later_kernels();
  if (p.ahead != nullptr) await_earlier_kernels();
  AttentionBlock<T> block(p, shared);  // the batch was written before the first kernel
  await_earlier_kernels();
  if (!block.has_rows()) return;
  const int warp = warp_index();
  if (warp >= 4 * T::kTeams) {
    if constexpr (T::kTeams > 1) shed_registers<24>();
    if (warp == 4 * T::kTeams) block.copy_pages();
  } else {
    if constexpr (T::kTeams > 1) gain_registers<240>();
    block.attend(warp / 4);
  }
}

}  // namespace ingot::gpu::hopper
