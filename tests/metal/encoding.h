// Spells a method's types as Objective-C does, so that the program's and the stand-in's can be compared.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

namespace standin {

template <typename T>
std::string encoding() {
  using Pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
  if constexpr (std::is_pointer_v<T>) {
    if constexpr (std::is_class_v<Pointee>) {
      return "@";
    } else {
      return "^" + encoding<Pointee>();
    }
  } else if constexpr (std::is_class_v<T>) {
    return "{" + std::string(sizeof(T) / sizeof(uint64_t), 'Q') + "}";
  } else if constexpr (std::is_void_v<T>) {
    return "v";
  } else if constexpr (std::is_same_v<T, double>) {
    return "d";
  } else if constexpr (sizeof(T) == 1) {
    return "c";
  } else {
    static_assert(std::is_same_v<T, uint64_t> || std::is_same_v<T, int64_t>);
    return std::is_signed_v<T> ? "q" : "Q";
  }
}

template <typename Result, typename... Arguments>
std::string signature_of(Result (* /*method*/)(Arguments...)) {
  return (encoding<Result>() + ... + encoding<Arguments>());
}

}  // namespace standin
