#include "backends/gpu/metal/api.h"

#include <dlfcn.h>

#include "backends/gpu/metal/metal.h"
#include "base/error.h"
#include "base/strings.h"

namespace ingot::gpu::metal {
namespace {

std::optional<std::string> library_path() {
  if (auto named = environment("INGOT_METAL_LIBRARY")) return named;
#ifdef __APPLE__
  return "/System/Library/Frameworks/Metal.framework/Metal";
#else
  return std::nullopt;
#endif
}

// The library stays open. Those that it links, Foundation and the Objective-C runtime, are found through it.
Api load_api() {
  const std::optional<std::string> path = library_path();
  if (!path) refuse("Metal exists only on macOS. Use --device vulkan or --device cpu");
  void* library = dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto find = [&]<typename Pointer>(const char* name, Pointer& function) {
    void* found = library != nullptr ? dlsym(library, name) : nullptr;
    if (found == nullptr) refuse("Metal cannot be opened ({}). Use --device cpu", dlerror());
    function = reinterpret_cast<Pointer>(found);
  };
  Api loaded;
  void* send = nullptr;
  const void* (*register_selector)(const char*) = nullptr;
  find("objc_msgSend", send);
  find("sel_registerName", register_selector);
  find("objc_getClass", loaded.find_class);
  find("objc_autoreleasePoolPush", loaded.push_pool);
  find("objc_autoreleasePoolPop", loaded.pop_pool);
  find("MTLCopyAllDevices", loaded.copy_all_devices);
#define INGOT_LOAD(member, selector, signature) loaded.member = {send, register_selector(selector)};
  INGOT_METAL_METHODS(INGOT_LOAD)
#undef INGOT_LOAD
  return loaded;
}

}  // namespace

bool is_present() { return library_path().has_value(); }

const Api& api() {
  static const Api kApi = load_api();
  return kApi;
}

void Release::operator()(Id object) const {
  const Pool pool;
  api().release(object);
}

Owned retained(Id object) { return Owned(object != nullptr ? api().retain(object) : nullptr); }

Id to_ns_string(const std::string& text) {
  return api().string_with(api().find_class("NSString"), text.c_str());
}

std::string from_ns_string(Id string) { return api().utf8(string); }

std::string describe_error(Id error) {
  return error != nullptr ? from_ns_string(api().description(error)) : "no reason given";
}

}  // namespace ingot::gpu::metal
