// What writing and reading the header's FlatBuffers tables have in common.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/file.h"
#include "ir/printer.h"

namespace ingot::tables {

using Builder = flatbuffers::FlatBufferBuilder;

// Encodes each item as a table, and lists them.
template <typename Item>
auto encode_all(Builder& builder, const std::vector<Item>& items, auto encode) {
  std::vector<decltype(encode(items[0]))> tables;
  tables.reserve(items.size());
  for (const Item& item : items) tables.push_back(encode(item));
  return builder.CreateVector(tables);
}

// Parts in braces are evaluated in order, unlike arguments, so every compiler writes the same bytes.
template <typename... Parts>
auto create(auto make, Builder& builder, const std::tuple<Parts...>& parts) {
  return std::apply([&](auto... part) { return make(builder, part...); }, parts);
}

// The enumerator that `spell` gives this name.
template <typename Enum>
Enum decode_name(const flatbuffers::String* name, std::initializer_list<Enum> choices, auto spell) {
  const std::string_view found = flatbuffers::GetStringView(name);
  for (const Enum choice : choices) {
    if (spell(choice) == found) return choice;
  }
  refuse("the type or layout '{:.40}' is unknown", found);
}

inline DType decode_dtype(const flatbuffers::String* name) {
  return decode_name(name, {DType::kF32, DType::kI32}, [](DType dtype) { return to_string(dtype); });
}

// Tables may share their texts and lists, so a small header could stand for a huge one. All that is copied
// out of it is therefore counted.
class Reader {
 public:
  void count(size_t bytes) {
    bytes_ += bytes;
    if (bytes_ > kMostBytes) refuse("its graphs take over {} MiB", kMostBytes >> 20);
  }
  std::string text(const flatbuffers::String* stored) {
    count(stored->size());
    return stored->str();
  }
  template <typename Number>
  std::vector<Number> list(const flatbuffers::Vector<Number>* stored) {
    count(stored->size() * sizeof(Number));
    std::vector<Number> numbers(stored->size());
    std::ranges::copy(bytes_in(stored, sizeof(Number)), reinterpret_cast<std::byte*>(numbers.data()));
    return numbers;
  }
  // FlatBuffers checks only that a list starts at a multiple of four, whatever it holds.
  static Bytes bytes_in(const auto* stored, size_t width) {
    return {reinterpret_cast<const std::byte*>(stored->Data()), stored->size() * width};
  }

 private:
  static constexpr size_t kMostBytes = 128 << 20;

  size_t bytes_ = 0;
};

}  // namespace ingot::tables
