// What every function of the C API does at its edge: check arguments, and turn exceptions into a status.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <span>

#include "base/error.h"
#include "ingot/ingot.h"

struct ingot_cancellation {  // NOLINT(readability-identifier-naming)
  std::atomic<bool> is_requested = false;
};

namespace ingot::api {

// A failure with a status of its own.
class StatusError : public std::runtime_error {
 public:
  StatusError(ingot_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  ingot_status status() const { return status_; }

 private:
  ingot_status status_;
};

[[noreturn]] void throw_cancelled();

inline bool is_cancelled(const ingot_cancellation* cancellation) {
  return cancellation != nullptr && cancellation->is_requested;
}

// For the exception being handled. It keeps the message for ingot_last_error().
ingot_status status_of_exception() noexcept;

ingot_status guarded(const auto& action) noexcept {
  try {
    action();
    return INGOT_OK;
  } catch (...) {
    return status_of_exception();
  }
}

// `make` gives a unique_ptr, which goes to a caller who wants it.
template <typename Result>
ingot_status produce_if_wanted(Result** result, const auto& make) noexcept {
  if (result != nullptr) *result = nullptr;
  return guarded([&] {
    auto made = make();
    if (result != nullptr) *result = made.release();
  });
}

template <typename Result>
ingot_status produce(Result** result, const auto& make) noexcept {
  return produce_if_wanted(result, [&] {
    if (result == nullptr) refuse("the place for the result is NULL. Pass the address of a pointer");
    return make();
  });
}

template <typename T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse("{} is NULL, and this function needs it", name);
  return pointer;
}

template <typename T>
std::span<const T> required(const T* items, size_t count, std::string_view name) {
  return {count == 0 ? items : required(items, name), count};
}

inline std::string or_empty(const char* text) { return text == nullptr ? "" : text; }

// Valid while `text` stays as it is.
inline ingot_text c_text(const std::string& text) { return {text.c_str(), text.size()}; }

// The caller's struct may be an older and shorter one than ours, or a newer one, whose further fields are
// zero until they are set.
template <typename Options>
void init_options(Options* options, size_t size, Options defaults) noexcept {
  if (options == nullptr) return;
  defaults.size = size;
  std::memset(options, 0, size);
  std::memcpy(options, &defaults, std::min(size, sizeof defaults));
}

void check_options(const void* options, size_t size, size_t known_size, std::string_view type);

template <typename Options>
Options read_options(const Options* given, void (*init)(Options*, size_t), std::string_view type) {
  Options options;
  init(&options, sizeof options);
  if (given == nullptr) return options;
  check_options(given, given->size, sizeof options, type);
  std::memcpy(&options, given, std::min(given->size, sizeof options));
  return options;
}

}  // namespace ingot::api
