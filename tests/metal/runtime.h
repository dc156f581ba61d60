// A small Objective-C runtime that ends the process at the first misuse, and the parts of Foundation that
// Metal needs.
#pragma once

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "base/error.h"
#include "encoding.h"

#define STANDIN_EXPORT extern "C" __attribute__((visibility("default")))

namespace standin {

using ingot::str;
using Bool = int8_t;

[[noreturn]] void violation(const std::string& what);
inline void require(bool condition, const char* otherwise) {
  if (!condition) violation(otherwise);
}

// It starts with one reference. Its memory is never used again, so that a stale pointer is always noticed.
struct Object {
  Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object();

  int references = 1;
};

void release(Object* object);
void autorelease(Object* object);
Object* retain(Object* object);
void require_alive(const Object* object);

template <typename T>
T* autoreleased(T* object) {
  autorelease(object);
  return object;
}

// Checks that an argument is a live object of the class.
template <typename T>
T* as(Object* object) {
  require_alive(object);
  auto* found = dynamic_cast<T*>(object);
  if (found == nullptr) violation(str("got a {} for a {}", typeid(*object).name(), typeid(T).name()));
  return found;
}

// A strong reference to an argument.
template <typename T>
std::shared_ptr<T> hold(Object* object) {
  return {as<T>(retain(object)), release};
}

struct String : Object {
  explicit String(std::string contents) : text(std::move(contents)) {}
  std::string text;
};

struct Url : Object {
  std::string path;
};

struct Error : Object {
  Error(int64_t number, std::string words) : code(number), description(std::move(words)) {}
  int64_t code;
  std::string description;
};

struct Array : Object {
  std::vector<std::shared_ptr<Object>> items;
};

// A class as an object. It is never released.
struct Class : Object {
  std::string name;
};

struct Method {
  bool (*accepts)(Object* self);
  void* implementation;
  std::string signature;
};
void add_method(const char* selector, Method method);

// The implementation is a lambda that takes the receiver, and then the arguments as Apple's headers declare
// them.
template <typename Lambda, typename Result, typename Self, typename... Arguments>
void define(const char* selector, Result (Lambda::* /*call*/)(Self&, Arguments...) const) {
  const auto implementation = +[](Object* self, const void* /*selector*/, Arguments... arguments) {
    return Lambda()(*static_cast<Self*>(self), arguments...);
  };
  add_method(selector, {[](Object* self) { return dynamic_cast<Self*>(self) != nullptr; },
                        reinterpret_cast<void*>(implementation),
                        signature_of(static_cast<Result (*)(Arguments...)>(nullptr))});
}
template <typename Lambda>
void define(const char* selector, Lambda /*implementation*/) {
  define(selector, &Lambda::operator());
}

// Each defines the methods of its file.
void define_device_methods();
void define_archive_methods();
void define_command_methods();
void define_residency_methods();

}  // namespace standin
