#include "tasks/call/host_tensor.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/numeric.h"

namespace ingot {
namespace {

constexpr std::array<std::string_view, 10> kNames = {"F32", "F16", "BF16", "F64", "I64",
                                                     "I32", "I16", "I8",   "U8",  "BOOL"};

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
  constexpr std::array kBytes = {4, 2, 2, 8, 8, 4, 2, 1, 1, 1};
  return kBytes[static_cast<size_t>(type)];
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
    case ElementType::kI32: break;
  }
  return computed;
}

}  // namespace ingot
