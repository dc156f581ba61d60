#include "quant/format.h"

#include <array>

namespace ingot {
namespace {
constexpr std::array kNames = {"f32", "f16", "bf16", "int4", "int8", "int6"};
}  // namespace

std::string Format::name() const {
  std::string text = kNames[static_cast<int>(encoding)];
  if (is_integer()) text += "/" + std::to_string(group) + (offsets ? "+offset" : "");
  return text;
}

std::optional<Format> Format::parse(std::string_view name) {
  for (size_t encoding = 0; encoding < kNames.size(); ++encoding) {
    for (const int group : {32, 64, 128, 256}) {
      for (const bool offsets : {false, true}) {
        const Format format{static_cast<Encoding>(encoding), group, offsets};
        if (format.name() == name) return format;
      }
    }
  }
  return std::nullopt;
}

}  // namespace ingot
