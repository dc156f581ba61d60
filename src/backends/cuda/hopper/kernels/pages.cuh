// What the attention kernels share: the pages of keys and values, and how a new token enters them.
#pragma once

#include "backends/cuda/hopper/kernels/activations.cuh"

namespace ingot::gpu::hopper {

inline constexpr int kPageTokens = 64;
enum Kind { kKeys, kValues, kQueries };

__device__ inline uint8_t* page_start(const Attention& p, const Sequence& sequence, int position,
                                      int head_bytes) {
  const uint32_t page = p.batch[sequence.table + (position / kPageTokens)], buffer = page / p.buffer_pages;
  const int64_t heads = int64_t{page - (buffer * p.buffer_pages)} * p.kv_heads;
  return static_cast<uint8_t*>(p.page_buffers[buffer]) + (heads * 2 * kPageTokens * head_bytes);
}

// A page of f16 holds for each key head its keys and then its values, as slabs of swizzled rows.
template <int kHead>
__device__ __half* page_of(const Attention& p, const Sequence& sequence, int position, int kv_head) {
  return reinterpret_cast<__half*>(page_start(p, sequence, position, 2 * kHead)) +
         (kv_head * 2 * kPageTokens * kHead);
}

template <int kHead>
__device__ __half* slab_of(__half* page, int kind, int slab) {
  return page + ((kind * (kHead / kSlab) + slab) * kPageTokens * kSlab);
}

// The last key that a sequence's token sees, or -1.
__device__ inline int last_key_of(const Attention& p, const Sequence& sequence, int token) {
  return sequence.position + (p.causal ? token : (p.k.first != nullptr ? sequence.rows : 0) - 1);
}

__device__ inline int rows_ahead(const Attention& p, const Sequence& sequence, int token) {
  const float wanted = p.ahead != nullptr ? __ldcg(p.ahead + sequence.first_row + token) : 0;
  return wanted >= 1 ? min(static_cast<int>(wanted), sequence.rows - 1 - token) : 0;
}

__device__ inline float bias_of(const Attention& p, int head, int distance) {
  return kLog2E * p.bias[(head * (2 * p.bias_reach + 1)) + p.bias_reach +
                         max(min(distance, p.bias_reach), -p.bias_reach)];
}

__device__ inline float capped(const Attention& p, float score) {
  return p.soft_cap - __fdividef(2 * p.soft_cap, fast_exp2(score * __fdividef(2 * kLog2E, p.soft_cap)) + 1);
}

// How a row's queries and keys turn. Lane i has the features i, i + 32 and so on of any head.
template <int kHead>
struct Turn {
  static constexpr int kCount = kHead / kWarp;
  int partners[kCount];
  float cosines[kCount], sines[kCount];

  __device__ Turn(const Attention& p, int row) {
    const float* table = p.rotary + (int64_t{row} * 2 * p.turned);
    UNROLLED(i, kCount) {
      const int feature = (i * kWarp) + lane_index();
      const bool turns = feature < 2 * p.turned, leads = feature < p.turned;
      partners[i] = leads ? feature + p.turned : turns ? feature - p.turned : feature;
      cosines[i] = turns ? __ldcg(table + min(feature, partners[i])) : 1;
      sines[i] = turns ? __ldcg(table + p.turned + min(feature, partners[i])) : 0;
    }
  }
};

// One head of a new row. Loading is apart, so that several can be under way.
template <int kHead>
struct Head {
  static constexpr int kCount = kHead / kWarp;
  float features[kCount], partners[kCount];

  __device__ static const Heads& source(const Attention& p, int kind) {
    return kind == kQueries ? p.q : kind == kKeys ? p.k : p.v;
  }

  __device__ void load(const Attention& p, const Turn<kHead>& turn, int row, int kind, int head) {
    const float* raw = source(p, kind).first + (int64_t{row} * source(p, kind).pitch) + (head * kHead);
    UNROLLED(i, kCount) features[i] = raw[(i * kWarp) + lane_index()], partners[i] = raw[turn.partners[i]];
  }

  // Its norm, its turn and a query's scale.
  __device__ void ready(const Attention& p, const Turn<kHead>& turn, int kind) {
    if (kind == kValues) return;
    float factor = kind == kQueries ? p.scale : 1;
    if (const float* gain = source(p, kind).gain) {
      float square = 0;
      UNROLLED(i, kCount) {
        square += features[i] * features[i];
        features[i] *= gain[(i * kWarp) + lane_index()], partners[i] *= gain[turn.partners[i]];
      }
      factor *= rsqrtf((lane_sum(square) / kHead) + p.epsilon);
    }
    UNROLLED(i, kCount) {
      const float sine = (i * kWarp) + lane_index() < p.turned ? -turn.sines[i] : turn.sines[i];
      features[i] = ((features[i] * turn.cosines[i]) + (partners[i] * sine)) * factor;
    }
  }

  __device__ void store(__half* row) const {
    UNROLLED(i, kCount) row[(i * kWarp) + lane_index()] = features[i];
  }

  __device__ void append(__half* page, int position, int kind) const {
    UNROLLED(i, kCount) {
      const int feature = (i * kWarp) + lane_index(), row = position % kPageTokens;
      slab_of<kHead>(page, kind, feature / kSlab)[(row * kSlab) + swizzled(row, feature)] = features[i];
    }
  }
};

// The row that a block of `append` takes, and where its keys and values go.
template <int kHead>
struct NewRow {
  int row, position;
  __half* page;

  __device__ explicit NewRow(const Attention& p) : row(p.first_row + blockIdx.x) {
    const Sequence sequence = p.sequences[p.batch[row]];
    position = sequence.position + row - sequence.first_row;
    page = p.k.first != nullptr ? page_of<kHead>(p, sequence, position, 0) : nullptr;
  }
};

// `append` for heads with no norm and no turn, whose features need not meet.
template <int kHead>
__device__ void append_plain(const Attention& p) {
  release_later_kernels();
  const NewRow<kHead> own(p);
  const int within = own.position % kPageTokens, stored = own.page != nullptr ? p.kv_heads : 0;
  await_earlier_kernels();
  for (int column = 4 * threadIdx.x; column < max(p.heads, stored) * kHead; column += 4 * blockDim.x) {
    const int head = column / kHead, feature = column % kHead;
    const auto has = [&](int kind) { return head < (kind == kQueries ? p.heads : stored); };
    float4 quads[3] = {};
    UNROLLED(kind, 3) {
      const Heads& from = Head<kHead>::source(p, kind);
      if (has(kind))
        quads[kind] =
            __ldcg(reinterpret_cast<const float4*>(from.first + (int64_t{own.row} * from.pitch) + column));
    }
    UNROLLED(kind, 3) {
      if (!has(kind)) continue;
      __half* to = kind == kQueries
                       ? static_cast<__half*>(p.queries) + (int64_t{own.row} * p.heads * kHead) + column
                       : slab_of<kHead>(own.page + (head * 2 * kPageTokens * kHead), kind, feature / kSlab) +
                             (within * kSlab) + swizzled(within, feature);
      const float4 v = quads[kind];
      const float factor = kind == kQueries ? p.scale : 1;
      *reinterpret_cast<uint2*>(to) = {pack_f16(v.x * factor, v.y * factor),
                                       pack_f16(v.z * factor, v.w * factor)};
    }
  }
}

// Stores the new keys and values, and readies the queries.
template <int kHead>
__device__ void append(const Attention& p) {
  constexpr int kAtOnce = 768 / kHead / 2;
  release_later_kernels();
  const NewRow<kHead> own(p);
  const int row = own.row, warps = blockDim.x / kWarp;
  const int count = p.heads + (p.k.first != nullptr ? 2 * p.kv_heads : 0);
  await_earlier_kernels();
  const Turn<kHead> turn(p, row);
  const auto kind_of = [&](int index) {
    return index < p.heads ? kQueries : index < p.heads + p.kv_heads ? kKeys : kValues;
  };
  const auto head_of = [&](int index) {
    return index < p.heads ? index : index - p.heads - (kind_of(index) * p.kv_heads);
  };
  for (int first = warp_index(); first < count; first += warps * kAtOnce) {
    Head<kHead> heads[kAtOnce];
    UNROLLED(i, kAtOnce) {
      const int index = min(first + (i * warps), count - 1);
      heads[i].load(p, turn, row, kind_of(index), head_of(index));
    }
    UNROLLED(i, kAtOnce) {
      const int index = first + (i * warps), kind = kind_of(index), head = head_of(index);
      if (index >= count) break;
      heads[i].ready(p, turn, kind);
      if (kind == kQueries) {
        heads[i].store(static_cast<__half*>(p.queries) + ((int64_t{row} * p.heads + head) * kHead));
      } else {
        heads[i].append(own.page + (head * 2 * kPageTokens * kHead), own.position, kind);
      }
    }
  }
}

// Sums of values that were weighted relative to different largest scores.
struct Weighted {
  float2 sum = {};
  float largest = kLowest;
  float mass = 0;

  __device__ void add(float2 more, float its_largest, float its_mass) {
    const float raised = fmaxf(largest, its_largest);
    const float decay = fast_exp2(largest - raised), weight = fast_exp2(its_largest - raised);
    sum = {(sum.x * decay) + (more.x * weight), (sum.y * decay) + (more.y * weight)};
    mass = (mass * decay) + (its_mass * weight);
    largest = raised;
  }

  // What turns the sums into a head's result.
  __device__ float factor(const Attention& p, int head) const {
    const float sink = p.sinks != nullptr ? fast_exp2((__ldcg(p.sinks + head) * kLog2E) - largest) : 0;
    return mass == 0 ? 0 : 1 / (mass + sink);
  }

  __device__ void store(const Attention& p, int row, int head, int column) const {
    const float times = factor(p, head);
    float2 y = {sum.x * times, sum.y * times};
    if (p.gate != nullptr) {
      const float2 gate = load_pair(p.gate + (int64_t{row} * p.y.columns), column, p.y.columns);
      y = {y.x * sigmoid(gate.x), y.y * sigmoid(gate.y)};
    }
    store_pair(p.y, row, column, y);
  }
};

// What one split gives one query: its sums, and then its largest score and its mass.
template <int kHead>
__device__ float2* part_of(const Attention& p, int row, int head, int split) {
  const int64_t query = (int64_t{row - p.first_row} * p.heads) + head;
  return reinterpret_cast<float2*>(p.parts) + ((query * p.splits + split) * (kHead / 2 + 1));
}

// Joins the splits. The grid is rows x heads, and a thread takes two features.
template <int kHead>
__device__ void merge_splits(const Attention& p) {
  constexpr int kAtOnce = 16;
  release_later_kernels();
  await_earlier_kernels();
  const int row = p.first_row + blockIdx.x, head = blockIdx.y;
  Weighted all;
  for (int first = 0; first < p.splits; first += kAtOnce) {
    float2 sums[kAtOnce], measures[kAtOnce];
    UNROLLED(i, kAtOnce) {
      const float2* part = part_of<kHead>(p, row, head, min(first + i, p.splits - 1));
      sums[i] = __ldcg(part + threadIdx.x);
      measures[i] = __ldcg(part + (kHead / 2));
    }
    UNROLLED(i, kAtOnce) all.add(sums[i], first + i < p.splits ? measures[i].x : -INFINITY, measures[i].y);
  }
  all.store(p, row, head, (head * kHead) + (2 * threadIdx.x));
}

}  // namespace ingot::gpu::hopper
