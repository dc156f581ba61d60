#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "os/file.h"

namespace ingot::os {

// The text is the system's, and names the file or the function.
class LibraryError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A shared library that is loaded while the program runs. It is never unloaded, since some drivers crash
// then.
class Library {
 public:
  explicit Library(const Path& path);
  // Under the name that this system gives it, such as libcurl.so.4 for "curl" and 4. A copy that was
  // packaged with Ingot comes first.
  Library(const std::string& name, int version);

  // Where one of Apple's frameworks lies. Nothing on other systems.
  static std::optional<Path> framework(const std::string& name);

  // Searches the libraries that this one links too.
  template <typename Pointer>
  Pointer find(const char* name) const {
    return reinterpret_cast<Pointer>(find_address(name));
  }

 private:
  void* find_address(const char* name) const;

  void* handle_;
};

}  // namespace ingot::os
