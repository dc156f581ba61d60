#include "artifact/call/host_tensor.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/numeric.h"
#include "ir/ops/wide.h"

namespace ingot {
namespace {

constexpr std::array<std::string_view, 11> kNames = {"F32", "F16", "BF16", "F64",  "I64", "I32",
                                                     "I16", "I8",  "U8",   "BOOL", "C64"};

template <typename From, typename To>
std::vector<std::byte> convert(Bytes from, auto change) {
  const size_t count = from.size() / sizeof(From);
  std::vector<std::byte> to(count * sizeof(To));
  for (size_t i = 0; i < count; ++i)
    store(&to[i * sizeof(To)], static_cast<To>(change(load<From>(&from[i * sizeof(From)]))));
  return to;
}

template <typename From, typename To>
std::vector<std::byte> convert(Bytes from) {
  return convert<From, To>(from, [](From value) { return value; });
}

}  // namespace

std::string_view name_of(ElementType type) { return kNames[static_cast<size_t>(type)]; }

std::optional<ElementType> element_type_named(std::string_view name) {
  const auto index = std::ranges::find(kNames, name) - kNames.begin();
  return index < std::ssize(kNames) ? std::optional(static_cast<ElementType>(index)) : std::nullopt;
}

int64_t bytes_of(ElementType type) {
  constexpr std::array kBytes = {4, 2, 2, 8, 8, 4, 2, 1, 1, 1, 8};
  return kBytes[static_cast<size_t>(type)];
}

Bounds bounds_of(ElementType type) {
  if (type == ElementType::kBool) return {0, 1};
  const double span = std::exp2(8 * static_cast<double>(bytes_of(type))),
               least = type == ElementType::kU8 ? 0 : -span / 2;
  return {least, least + span - 1};
}

std::vector<std::byte> to_computed(ElementType type, Bytes elements, std::string_view name) {
  const auto checked = [&](int64_t value) {
    if (!std::in_range<int32_t>(value))
      refuse("{} holds {}, and Ingot computes with 32-bit integers. Use smaller numbers", name, value);
    return value;
  };
  switch (type) {
    case ElementType::kF16: return convert<uint16_t, float>(elements, from_f16);
    case ElementType::kBF16: return convert<uint16_t, float>(elements, from_bf16);
    case ElementType::kF64: return convert<double, float>(elements);
    case ElementType::kI64: return convert<int64_t, int32_t>(elements, checked);
    case ElementType::kI16: return convert<int16_t, int32_t>(elements);
    case ElementType::kI8: return convert<int8_t, int32_t>(elements);
    case ElementType::kU8: return convert<uint8_t, int32_t>(elements);
    case ElementType::kBool: return convert<uint8_t, int32_t>(elements, [](uint8_t bit) { return bit != 0; });
    case ElementType::kF32:
    case ElementType::kC64:
    case ElementType::kI32: break;
  }
  return {elements.begin(), elements.end()};
}

std::vector<std::byte> from_computed(ElementType type, std::vector<std::byte> computed) {
  switch (type) {
    case ElementType::kF16: return convert<float, uint16_t>(computed, to_f16);
    case ElementType::kBF16: return convert<float, uint16_t>(computed, to_bf16);
    case ElementType::kF64: return convert<float, double>(computed);
    case ElementType::kI64: return convert<int32_t, int64_t>(computed);
    case ElementType::kI16: return convert<int32_t, int16_t>(computed);
    case ElementType::kI8:
    case ElementType::kU8:
    case ElementType::kBool: return convert<int32_t, uint8_t>(computed);
    case ElementType::kF32:
    case ElementType::kC64:
    case ElementType::kI32: break;
  }
  return computed;
}

std::vector<std::byte> from_words(Bytes low, Bytes high) {
  std::vector<std::byte> joined(2 * low.size());
  for (size_t at = 0; at < low.size(); at += kElementBytes)
    store(&joined[2 * at], op::from_words(load<int32_t>(&low[at]), load<int32_t>(&high[at])));
  return joined;
}

void check_double(double value, std::string_view name) {
  const double size = std::abs(value);
  if (size == 0 || !std::isfinite(size)) return;
  const bool loses_units = size > 0x1p24 && size < 0x1p53 && static_cast<float>(size) != size;
  if (size < FLT_MIN || size > FLT_MAX || loses_units) {
    refuse(
        "{} holds {}, and Ingot computes float64 as float32, which cannot. Shift or scale the numbers, or "
        "make the model float32",
        name, value);
  }
}

void check_elements(const TensorView& tensor, ElementType type, std::string_view name) {
  if (type == ElementType::kF64 && tensor.type == type) {
    for (size_t at = 0; at < tensor.bytes.size(); at += sizeof(double))
      check_double(load<double>(&tensor.bytes[at]), name);
  }
  if (computed_as(type) == DType::kF32 || bounds_of(tensor.type).is_within(bounds_of(type))) return;
  const auto [least, most] = bounds_of(type);
  const std::vector<std::byte> words = to_computed(tensor.type, tensor.bytes, name);
  for (size_t at = 0; at < words.size(); at += kElementBytes) {
    if (const auto value = load<int32_t>(&words[at]); value < least || value > most)
      refuse("{} holds {}, and the model takes {}. Give it that type", name, value, name_of(type));
  }
}

}  // namespace ingot
