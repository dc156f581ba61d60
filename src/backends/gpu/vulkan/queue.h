#pragma once

#include "backends/gpu/hazards.h"
#include "backends/gpu/staging.h"
#include "backends/gpu/vulkan/commands.h"
#include "backends/gpu/vulkan/memory.h"

namespace ingot::gpu::vulkan {

// Gathers transfers and recordings into submissions, and keeps a few in flight. The methods are Device's.
class Queue {
 public:
  Queue(const Context& context, const Allocator& allocator);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  void play(VkCommandBuffer commands);
  std::span<std::byte> stage(Region to);
  void read(Region from, std::byte* to);
  void copy(Region from, Region to);
  Ticket submit();
  void wait(Ticket ticket);

 private:
  struct Submission {
    Owned<VkCommandPool> pool;
    Owned<VkFence> fence;
    std::vector<VkCommandBuffer> spare;  // the pool's, of which `spares_used` are in `commands`
    std::vector<VkCommandBuffer> commands;
    size_t spares_used = 0;
    Staging staging;
  };

  Submission& current();
  Staging& staging_for(int64_t bytes);
  void end_transfers();

  const Context& context_;
  const Api& api_;
  VkQueue queue_ = VK_NULL_HANDLE;
  std::array<Submission, 3> ring_;
  std::unique_ptr<VulkanBuffer> staging_;  // a part for each of the ring
  Ticket submitted_ = 0;
  Ticket finished_ = 0;
  VkCommandBuffer transfers_ = VK_NULL_HANDLE;  // being recorded
  Hazards hazards_;
  std::exception_ptr failure_;  // once a submission has failed, nothing that follows can be trusted
};

}  // namespace ingot::gpu::vulkan
