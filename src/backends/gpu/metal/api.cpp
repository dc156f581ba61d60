#include "backends/gpu/metal/api.h"

#include "backends/gpu/metal/metal.h"
#include "base/error.h"
#include "base/strings.h"
#include "os/library.h"

namespace ingot::gpu::metal {
namespace {

std::optional<Path> library_path() {
  if (auto named = environment("INGOT_METAL_LIBRARY")) return named;
  return os::Library::framework("Metal");
}

// The libraries that it links, Foundation and the Objective-C runtime, are found through it.
Api find_functions(const os::Library& library) {
  const auto find = [&]<typename Pointer>(const char* name, Pointer& function) {
    function = library.find<Pointer>(name);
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

Api load_api() {
  const std::optional<Path> path = library_path();
  if (!path) refuse("Metal exists only on macOS. Use --device vulkan or --device cpu");
  try {
    return find_functions(os::Library(*path));
  } catch (const os::LibraryError& error) {
    refuse("Metal cannot be opened ({}). Use --device cpu", error.what());
  }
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
