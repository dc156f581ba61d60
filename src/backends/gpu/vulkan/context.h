#pragma once

#include <memory>

#include "backends/gpu/vulkan/adapter.h"

namespace ingot::gpu::vulkan {

// Destroys a Vulkan object with its owner.
template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

// A logical device. It outlives every object made from it.
class Context {
 public:
  Context(std::shared_ptr<const Api> shared_api, Adapter chosen)
      : api(std::move(shared_api)), adapter(std::move(chosen)), device(create_device(*api, adapter)) {}
  ~Context() { api->vkDestroyDevice(device, nullptr); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // Calls a vkCreate function, and pairs the result with its vkDestroy function.
  template <typename Handle, typename Info>
  Owned<Handle> make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                     void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                     const std::type_identity_t<Info>& info, std::string_view doing) const {
    Handle handle = VK_NULL_HANDLE;
    const VkResult result = create(device, &info, nullptr, &handle);
    Owned<Handle> owned = own(result == VK_SUCCESS ? handle : VK_NULL_HANDLE, destroy);
    api->check(result, doing);
    return owned;
  }

  template <typename Handle>
  Owned<Handle> own(Handle handle, void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*)) const {
    return {handle, [owner = device, destroy](Handle doomed) { destroy(owner, doomed, nullptr); }};
  }

  const std::shared_ptr<const Api> api;
  const Adapter adapter;
  VkDevice device;
};

}  // namespace ingot::gpu::vulkan
