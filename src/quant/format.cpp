#include "quant/format.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

constexpr std::array kNames = {"f32",  "f16",  "bf16", "int4", "int8", "int6",
                               "int2", "int3", "int5", "int7", "fp8"};
constexpr std::array kScaleSuffixes = {"", "+bf16", "+f32", "+e8m0", "+factors"};
constexpr std::array kGroups = {16, 32, 64, 128, 256};

}  // namespace

float Format::level(int code) const {
  if (table) return (*table)[code];
  if (encoding != Encoding::kFp8) return static_cast<float>(code - zero_point());
  const int exponent = code >> 3 & 15, fraction = code & 7;
  const float size =
      std::ldexp(static_cast<float>(exponent == 0 ? 2 * fraction : 8 + fraction), exponent - 10);
  return code < 128 ? size : -size;
}

int Format::table_steps() const {
  for (const int steps : {1, 2}) {
    const auto is_byte = [&](float level) {
      level *= static_cast<float>(steps);
      return std::abs(level) <= 127 && level == std::floor(level);
    };
    if (table && bits() == 4 && group >= kBlock && std::ranges::all_of(*table, is_byte)) return steps;
  }
  return 0;
}

bool Format::is_valid() const {
  if (!is_quantized()) return *this == Format{encoding};
  if (table && (bits() > 4 || !std::ranges::all_of(*table, [](float each) { return std::isfinite(each); })))
    return false;
  if (offsets && (table || !is_integer() || scale_type == ScaleType::kE8M0)) return false;
  if (has_factors() && (zero_points || group > kBlock || !is_integer())) return false;
  if (zero_points && !offsets) return false;
  return std::ranges::count(kGroups, group) > 0;
}

std::string Format::name() const {
  std::string text = kNames[static_cast<int>(encoding)];
  if (!is_quantized()) return text;
  return text + "/" + std::to_string(group) +
         (zero_points ? "+zero"
          : offsets   ? "+offset"
                      : "") +
         (table ? "+table" : "") + kScaleSuffixes[static_cast<int>(scale_type)];
}

std::optional<Format> Format::described(std::string_view name, const LevelTable& table) {
  const auto* const known = std::ranges::find(kNames, name.substr(0, name.find('/')));
  if (known == kNames.end()) return std::nullopt;
  Format format{.encoding = static_cast<Encoding>(known - kNames.begin()),
                .offsets = name.find("+offset") != std::string_view::npos};
  if (name.find("+zero") != std::string_view::npos) format.offsets = format.zero_points = true;
  if (name.find("+table") != std::string_view::npos) format.table = table;
  for (size_t type = 0; type < kScaleSuffixes.size(); ++type) {
    if (name.ends_with(kScaleSuffixes[type])) format.scale_type = static_cast<ScaleType>(type);
  }
  for (const int group : kGroups) {
    format.group = group;
    if (format.is_valid() && format.name() == name) return format;
  }
  return std::nullopt;
}

std::optional<Format> Format::parse(std::string_view name) {
  const std::optional<Format> format = described(name);
  if (!format || !format->is_quantized()) return format;
  const bool is_offered = format->is_plain_integer() && format->bits() != 2 && format->bits() != 7;
  return is_offered || format->rounds_inputs_to_fp8() ? format : std::nullopt;
}

}  // namespace ingot
