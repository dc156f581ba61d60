// What compile.py puts in the place of a kernel's pointers and arrays, and how a kernel reaches the stand-in.
#pragma once

#include "kernel.h"

namespace standin {

inline Gpu* gpu;

inline void check_index(unsigned long index, unsigned long count) {
  if (index < count) [[likely]]
    return;
  gpu->out_of_bounds(static_cast<long>(index), count);
  __builtin_unreachable();
}

// A pointer that knows where its buffer or array ends.
template <typename T>
struct Span : Memory {
  Span(Memory memory) : Memory(memory) {}
  template <typename Object>
  explicit Span(Object* object) : Memory{reinterpret_cast<char*>(object), sizeof(Object)} {}

  auto& operator[](unsigned long index) const {
    check_index(index, bytes / sizeof(T));
    return reinterpret_cast<T*>(data)[index];
  }
  Span operator+(unsigned long step) const {
    check_index(step, bytes / sizeof(T));
    return Memory{data + step * sizeof(T), bytes - step * sizeof(T)};
  }
};

// A reference to an array whose sizes are known only when the kernel is configured.
template <typename T, const unsigned& Size, const unsigned&... InnerSizes>
struct Array {
  Array(const void* start) : data(static_cast<T*>(const_cast<void*>(start))) {}
  template <typename Other, const unsigned&... OtherSizes>
  Array(Array<Other, OtherSizes...> other) : data(other.data) {}

  decltype(auto) operator[](unsigned long index) const {
    check_index(index, Size);
    if constexpr (sizeof...(InnerSizes) == 0) {
      return data[index];
    } else {
      return Array<T, InnerSizes...>(data + index * (InnerSizes * ...));
    }
  }
  Span<T> operator+(unsigned long step) const {
    return Span<T>(Memory{reinterpret_cast<char*>(data), Size * sizeof(T)}) + step;
  }

  T* data;
};

// Takes the next piece of threadgroup memory.
template <typename T>
unsigned reserve(unsigned& used, unsigned count) {
  const unsigned start = (used + alignof(T) - 1) / alignof(T) * alignof(T);
  used = start + count * sizeof(T);
  return start;
}

template <typename T>
Meeting& meet(Purpose purpose, T value) {
  static_assert(sizeof(T) <= sizeof(Offer));
  Offer offer{};
  __builtin_memcpy(&offer, &value, sizeof(T));
  return gpu->meet(purpose, offer);
}

template <typename T>
T unpack(const Offer& offer) {
  T value;
  __builtin_memcpy(&value, &offer, sizeof(T));
  return value;
}

template <typename T>
T offer_of(const Meeting& meeting, unsigned lane) {
  check_index(lane, meeting.lanes);
  return unpack<T>(meeting.offers[lane]);
}

template <typename T>
T reduce(Purpose purpose, T value, auto combine) {
  Meeting& meeting = meet(purpose, value);
  if (!meeting.has_result) {
    value = offer_of<T>(meeting, 0);
    for (unsigned lane = 1; lane < meeting.lanes; ++lane) value = combine(value, offer_of<T>(meeting, lane));
    __builtin_memcpy(&meeting.result, &value, sizeof(T));
    meeting.has_result = true;
  }
  return unpack<T>(meeting.result);
}

}  // namespace standin
