#include "backends/gpu/tuning.h"

#include "base/error.h"
#include "base/strings.h"

namespace ingot::gpu {
namespace {

struct Family {
  std::string_view name;
  Tuning tuning;
};

// Apart from NVIDIA's, none has been timed. Each has shapes with which Mesa's compiler spills no
// register: see `./dev devices vendors`. Apple's follow the sizes that MLX uses.
// clang-format off
constexpr auto kFamilies = std::to_array<Family>({
    {"nvidia", {.team_rows = 4, .rows_threads = 32, .rows_loads = 16, .row_lanes = 4, .decode_words = 2}},
    {"rdna3", {.dot_threads = 512, .team_rows = 4, .matrix_down = 4, .matrix_across = 2}},
    {"rdna", {.dot_products = kSignedDots, .dot_threads = 256, .team_rows = 4}},
    {"gcn", {.dot_products = kNoDots, .dot_threads = 256, .team_rows = 4, .decode_threads = 256}},
    // The kernels for its matrix units spill whatever their shape, so only timing turns them on.
    {"intel", {.dot_threads = 256, .dot_tokens = 1, .dot_loads = 1, .team_rows = 2, .rows_tokens = 1, .matvec_tokens = 1,
               .matmul_down = 4, .matmul_across = 4, .matrix_units = 0, .matrix_down = 2, .matrix_across = 2,
               .matrix_slab = 32, .decode_threads = 256, .decode_heads = 1, .decode_depth = 1, .flash_teams = 4,
               .flash_head_size = 0}},
    {"adreno", {.dot_threads = 256, .team_rows = 4, .matvec_tokens = 4, .matmul_down = 4, .matmul_across = 4,
                .decode_threads = 256, .decode_heads = 2}},
    {"mali", {.dot_threads = 256, .dot_tokens = 1, .dot_loads = 1, .rows_tokens = 1, .matvec_tokens = 1,
              .matmul_down = 4, .matmul_across = 2, .matrix_down = 2, .matrix_across = 2, .matrix_slab = 32,
              .decode_threads = 128, .decode_heads = 1, .decode_depth = 1, .flash_teams = 4}},
    // The groups on one core share little memory, so shorter slabs let more of them run.
    {"apple", {.dot_products = kNoDots, .team_rows = 4, .matrix_slab = 32, .flash_teams = 4, .flash_slab = 16}},
    {"other", {.dot_threads = 256, .dot_tokens = 2, .team_rows = 2, .rows_tokens = 2, .matvec_tokens = 2,
               .matmul_down = 4, .matmul_across = 4, .matrix_down = 2, .matrix_across = 2, .matrix_slab = 32,
               .decode_threads = 256, .decode_heads = 2, .flash_teams = 4}},
});
// clang-format on

}  // namespace

Tuning tuning_for(std::string_view family) {
  const std::string name = environment("INGOT_GPU_FAMILY").value_or(std::string(family));
  std::vector<std::string> names;
  for (const Family& each : kFamilies) {
    if (each.name == name) return each.tuning;
    names.emplace_back(each.name);
  }
  // It fails rather than refuses, since --device auto takes a refusal to mean that there is no driver.
  fail("INGOT_GPU_FAMILY is '{}'. Set it to one of {}, or unset it", name, join(names, ", "));
}

std::span<const Setting> all_settings() {
  using enum Setting::Work;
  // Those that choose a kernel come before that kernel's own.
  static const std::vector<Setting> kSettings = {
      {"dot_products", &Tuning::dot_products, kFewTokens, {kNoDots, kSignedDots, kMixedDots}},
      {"team_rows", &Tuning::team_rows, kFewTokens, {0, 2, 4, 8}},
      {"dot_threads", &Tuning::dot_threads, kFewTokens, {128, 256, 512, 1024}},
      {"compute_units", &Tuning::compute_units, kFewTokens, {0, 4, 8, 16, 32, 64, 128}},
      {"dot_tokens", &Tuning::dot_tokens, kFewTokens, {1, 2, 4}},
      {"dot_loads", &Tuning::dot_loads, kFewTokens, {1, 2, 4}},
      {"rows_tokens", &Tuning::rows_tokens, kFewTokens, {1, 2, 4}},
      {"rows_threads", &Tuning::rows_threads, kFewTokens, {32, 64}},
      {"rows_loads", &Tuning::rows_loads, kFewTokens, {1, 8, 16}},
      {"matvec_tokens", &Tuning::matvec_tokens, kFewTokens, {1, 2, 4, 8}},
      {"matrix_units", &Tuning::matrix_units, kManyTokens, {0, 1}},
      {"matmul_down", &Tuning::matmul_down, kManyTokens, {4, 8}},
      {"matmul_across", &Tuning::matmul_across, kManyTokens, {2, 4, 8}},
      {"matrix_down", &Tuning::matrix_down, kManyTokens, {1, 2, 4}},
      {"matrix_across", &Tuning::matrix_across, kManyTokens, {2, 4}},
      {"matrix_slab", &Tuning::matrix_slab, kManyTokens, {32, 64}},
      {"row_lanes", &Tuning::row_lanes, kManyTokens, {0, 4}},
      {"decode_threads", &Tuning::decode_threads, kDecodeAttention, {128, 256, 512}},
      {"decode_heads", &Tuning::decode_heads, kDecodeAttention, {1, 2, 7}},
      {"decode_words", &Tuning::decode_words, kDecodeAttention, {1, 2}},
      {"decode_depth", &Tuning::decode_depth, kDecodeAttention, {1, 2, 4}},
      {"flash_head_size", &Tuning::flash_head_size, kPromptAttention, {0, 64, 256}},
      {"flash_teams", &Tuning::flash_teams, kPromptAttention, {4, 8}},
      {"flash_slab", &Tuning::flash_slab, kPromptAttention, {16, 32}},
  };
  return kSettings;
}

bool Tuning::uses(std::string_view shader) const {
  if (shader == "matvec_dot") return dot_products == kMixedDots;
  if (shader == "matvec_signed") return dot_products == kSignedDots;
  if (shader == "matvec_rows") return team_rows > 0;
  if (shader == "matmul_direct") return matrix_units != 0 && row_lanes > 0;
  if (shader == "attention_matrix") return matrix_units != 0 && flash_head_size > 0;
  return matrix_units != 0 || (shader != "matmul_matrix" && shader != "matmul_bfloat" && shader != "to_half");
}

Json Tuning::to_json() const {
  Json json;
  for (const Setting& setting : all_settings()) json.set(setting.name, this->*setting.field);
  return json;
}

Tuning Tuning::from_json(const Json& json) {
  Tuning tuning;
  for (const Setting& setting : all_settings()) {
    if (!json[setting.name].is_null())
      tuning.*setting.field = static_cast<int>(json[setting.name].as_int(setting.name));
  }
  return tuning;
}

}  // namespace ingot::gpu
