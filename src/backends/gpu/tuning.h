// The shapes that kernels take on a GPU. All are upper bounds, which the planner lowers to suit a matrix.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace ingot::gpu {

enum DotProducts : uint8_t { kNoDots, kSignedDots, kMixedDots };

// Where a family gives nothing else, these are the fastest on an H100 and an H200.
struct Tuning {
  int compute_units = 0;  // in place of the device's own number, unless it is 0

  // Few tokens times a matrix.
  int dot_products = kMixedDots;  // which matvec_dot needs; matvec_signed makes do with signed ones
  int dot_threads = 1024;
  int dot_tokens = 4;  // in a pass; 8 was 14% slower
  int dot_loads = 2;   // in flight, by each lane; 4 was 3% slower
  int team_rows = 0;   // of matvec_rows, which is unused if they are 0
  int rows_tokens = 4;
  int rows_threads = 64;
  int rows_loads = 1;  // of floats in flight, by each lane
  int matvec_tokens = 8;

  // Many tokens: an invocation's share of matmul, and a team's tiles in matmul_matrix.
  int matmul_down = 8;
  int matmul_across = 8;
  int matrix_units = 1;  // a boolean
  int matrix_down = 4;
  int matrix_across = 4;
  int matrix_slab = 64;
  int row_lanes =
      0;  // of matmul_direct, which is unused if they are 0. Only the driver's own number is right

  // attention_decode, and then attention_matrix.
  int decode_threads = 512;
  int decode_heads = 7;
  int decode_words = 1;  // of a key that a lane holds, in a deep context
  int decode_depth = 2;
  int flash_teams = 8;
  int flash_slab = 32;
  int flash_head_size = 256;  // larger heads are left to attention_decode

  bool operator==(const Tuning& other) const = default;
  // False for a variant that these shapes never lead to.
  bool uses(std::string_view shader) const;
  Json to_json() const;
  static Tuning from_json(const Json& json);
};

// The shapes for a family such as "rdna3". INGOT_GPU_FAMILY comes first.
Tuning tuning_for(std::string_view family);

// One field, for `ingot doctor --tune`.
struct Setting {
  enum class Work : uint8_t { kFewTokens, kManyTokens, kDecodeAttention, kPromptAttention };

  std::string_view name;
  int Tuning::* field;
  Work work;  // whose time it changes
  std::vector<int> choices;
};
std::span<const Setting> all_settings();

}  // namespace ingot::gpu
