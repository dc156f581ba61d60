#include "runtime.h"

#include <cstdio>
#include <map>
#include <mutex>
#include <unordered_set>

#include "mac.h"

namespace standin {
namespace {

using Selector = std::pair<const std::string, std::vector<Method>>;

struct Runtime {
  std::recursive_mutex mutex;
  std::unordered_set<const Object*> alive;
  std::map<std::string, std::vector<Method>> selectors;
  std::map<std::string, Class*> classes;
};

// Never destroyed, since the program's own statics may still release objects.
Runtime& runtime() {
  static auto* const kRuntime = new Runtime;
  return *kRuntime;
}

thread_local std::vector<std::vector<Object*>> pools;

const Method* find_method(Object* self, const Selector& selector) {
  if (selector.first == "supportsFamily:" && this_mac().version < 1015) return nullptr;
  if (selector.first == "architecture" && this_mac().version < 1400) return nullptr;
  if (selector.first.starts_with("newResidencySet") && this_mac().version < 1500) return nullptr;
  for (const Method& method : selector.second) {
    if (method.accepts(self)) return &method;
  }
  return nullptr;
}

void define_foundation_methods() {
  define("retain", [](Object& self) { return retain(&self); });
  define("release", [](Object& self) { release(&self); });
  define("respondsToSelector:", [](Object& self, const void* selector) -> Bool {
    return find_method(&self, *static_cast<const Selector*>(selector)) != nullptr;
  });
  define("stringWithUTF8String:", [](Class& self, const char* text) {
    require(self.name == "NSString", "only NSString makes strings");
    return autoreleased(new String(text));
  });
  define("UTF8String", [](String& self) { return self.text.c_str(); });
  define("fileURLWithPath:", [](Class& self, Object* path) {
    require(self.name == "NSURL", "only NSURL makes URLs");
    auto* url = autoreleased(new Url);
    url->path = as<String>(path)->text;
    return url;
  });
  define("arrayWithObject:", [](Class& self, Object* item) {
    require(self.name == "NSArray", "only NSArray makes arrays");
    auto* array = autoreleased(new Array);
    array->items.push_back(hold<Object>(item));
    return array;
  });
  define("count", [](Array& self) -> uint64_t { return self.items.size(); });
  define("objectAtIndex:", [](Array& self, uint64_t index) {
    require(index < self.items.size(), "an index lies beyond the array");
    return self.items[index].get();
  });
  define("code", [](Error& self) { return self.code; });
  define("localizedDescription", [](Error& self) { return autoreleased(new String(self.description)); });

  struct ProcessInfo : Object {};
  define("processInfo", [](Class& self) {
    require(self.name == "NSProcessInfo", "only NSProcessInfo describes the process");
    return autoreleased(new ProcessInfo);
  });
  define("operatingSystemVersionString", [](ProcessInfo& /*self*/) {
    const int version = this_mac().version;
    return autoreleased(new String(str("Version {}.{} (Build simulated)", version / 100, version % 100)));
  });
}

__attribute__((constructor)) void start() {
  for (const char* name : {"NSArray", "NSProcessInfo", "NSString", "NSURL", "MTLBinaryArchiveDescriptor",
                           "MTLCompileOptions", "MTLComputePipelineDescriptor", "MTLResidencySetDescriptor"})
    (runtime().classes[name] = new Class)->name = name;
  define_foundation_methods();
  define_device_methods();
  define_archive_methods();
  define_command_methods();
  define_residency_methods();
}

__attribute__((destructor)) void report_leaks() {
  for (const Object* object : runtime().alive) {
    if (dynamic_cast<const Class*>(object) == nullptr)
      violation(str("a {} was never released", typeid(*object).name()));
  }
}

}  // namespace

void violation(const std::string& what) {
  std::fprintf(stderr, "Metal stand-in: %s\n", what.c_str());
  std::abort();
}

Object::Object() {
  const std::scoped_lock lock(runtime().mutex);
  runtime().alive.insert(this);
}

Object::~Object() {
  const std::scoped_lock lock(runtime().mutex);
  runtime().alive.erase(this);
}

void require_alive(const Object* object) {
  const std::scoped_lock lock(runtime().mutex);
  require(runtime().alive.contains(object), "an object is nil, or was used after its last release");
}

Object* retain(Object* object) {
  const std::scoped_lock lock(runtime().mutex);
  require_alive(object);
  ++object->references;
  return object;
}

void release(Object* object) {
  const std::scoped_lock lock(runtime().mutex);
  require_alive(object);
  if (--object->references == 0) object->~Object();
}

void autorelease(Object* object) {
  require(!pools.empty(), "an object was autoreleased with no pool in place");
  pools.back().push_back(object);
}

void add_method(const char* selector, Method method) {
  runtime().selectors[selector].push_back(std::move(method));
}

STANDIN_EXPORT const void* sel_registerName(const char* name) {  // NOLINT(readability-identifier-naming)
  const std::scoped_lock lock(runtime().mutex);
  return &*runtime().selectors.try_emplace(name).first;
}

STANDIN_EXPORT Object* objc_getClass(const char* name) {  // NOLINT(readability-identifier-naming)
  const auto found = runtime().classes.find(name);
  return found != runtime().classes.end() ? found->second : nullptr;
}

STANDIN_EXPORT void* objc_autoreleasePoolPush() {  // NOLINT(readability-identifier-naming)
  pools.emplace_back();
  return reinterpret_cast<void*>(pools.size());  // NOLINT(performance-no-int-to-ptr)
}

STANDIN_EXPORT void objc_autoreleasePoolPop(void* pool) {  // NOLINT(readability-identifier-naming)
  require(reinterpret_cast<size_t>(pool) == pools.size(), "pools were popped out of order");
  for (Object* object : std::exchange(pools.back(), {})) release(object);
  pools.pop_back();
}

// The types of the selector's method, or null if it has none.
STANDIN_EXPORT const char* standin_signature(const char* name) {
  const std::vector<Method>& methods = static_cast<const Selector*>(sel_registerName(name))->second;
  return methods.empty() ? nullptr : methods.front().signature.c_str();
}

extern "C" __attribute__((used)) void* standin_implementation(Object* self, const Selector* selector) {
  require_alive(self);
  const Method* method = find_method(self, *selector);
  if (method == nullptr) violation(str("a {} does not recognize {}", typeid(*self).name(), selector->first));
  return method->implementation;
}

// Like the real one, it jumps to the method with the caller's registers and stack as they were. No method
// takes a float.
asm(R"(
  .pushsection .text
  .globl objc_msgSend
  .type objc_msgSend, @function
objc_msgSend:
  push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %rax
  call standin_implementation
  mov %rax, %r11
  pop %rax; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi
  jmp *%r11
  .popsection
)");

}  // namespace standin
