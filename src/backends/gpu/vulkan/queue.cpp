#include "backends/gpu/vulkan/queue.h"

#include <chrono>

namespace ingot::gpu::vulkan {
namespace {

// Waking from a sleep on a fence can take as long as a small model's whole step, so short waits poll.
constexpr std::chrono::microseconds kPollFor(2000);

}  // namespace

Queue::Queue(const Context& context, const Allocator& allocator)
    : context_(context),
      api_(*context.api),
      staging_(allocator.for_staging(std::ssize(ring_) * Device::kStagingBytes)) {
  api_.vkGetDeviceQueue(context.device, context.adapter.queue_family, 0, &queue_);
  for (Submission& submission : ring_) {
    submission.pool = make_command_pool(context);
    submission.fence = context.make(api_.vkCreateFence, api_.vkDestroyFence,
                                    {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "starting");
    submission.staging = {staging_.get(), staging_->mapped,
                          (&submission - ring_.data()) * Device::kStagingBytes};
  }
}

Queue::~Queue() { api_.vkDeviceWaitIdle(context_.device); }

void Queue::play(VkCommandBuffer commands) {
  end_transfers();
  current().commands.push_back(commands);
}

std::span<std::byte> Queue::stage(Region to) {
  const Staging::Part staged = staging_for(to.size).take(to.size);
  copy(staged.region, to);
  return staged.bytes;
}

void Queue::read(Region from, std::byte* to) { copy(from, staging_for(from.size).take_for(to, from.size)); }

void Queue::copy(Region from, Region to) {
  if (transfers_ == VK_NULL_HANDLE) {
    Submission& submission = current();
    if (submission.spares_used == submission.spare.size()) {
      submission.spare.push_back(allocate_commands(context_, submission.pool.get()));
    }
    transfers_ = submission.commands.emplace_back(submission.spare[submission.spares_used++]);
    begin_commands(context_, transfers_, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    barrier(api_, transfers_, kCompute | kTransfer, kTransfer);
    hazards_.clear();
  }
  if (hazards_.add({&from, 1}, {&to, 1})) barrier(api_, transfers_, kTransfer, kTransfer);
  const VkBufferCopy span{static_cast<VkDeviceSize>(from.offset), static_cast<VkDeviceSize>(to.offset),
                          static_cast<VkDeviceSize>(from.size)};
  api_.vkCmdCopyBuffer(transfers_, handle_of(from), handle_of(to), 1, &span);
}

Ticket Queue::submit() {
  Submission& submission = current();
  if (submission.commands.empty()) return submitted_;
  try {
    end_transfers();
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .commandBufferCount = static_cast<uint32_t>(submission.commands.size()),
                            .pCommandBuffers = submission.commands.data()};
    api_.check(api_.vkQueueSubmit(queue_, 1, &info, submission.fence.get()), "submitting work");
  } catch (...) {
    failure_ = std::current_exception();
    api_.vkDeviceWaitIdle(context_.device);
    throw;
  }
  return ++submitted_;
}

void Queue::wait(Ticket ticket) {
  if (failure_) std::rethrow_exception(failure_);
  for (; finished_ < ticket; ++finished_) {
    Submission& submission = ring_[finished_ % ring_.size()];
    VkFence fence = submission.fence.get();
    // A software driver needs the core that polling would take.
    const bool polls = !context_.adapter.properties.is_software();
    const auto deadline = std::chrono::steady_clock::now() + kPollFor;
    while (polls && api_.vkGetFenceStatus(context_.device, fence) == VK_NOT_READY) {
      if (std::chrono::steady_clock::now() > deadline) break;
    }
    try {
      api_.check(api_.vkWaitForFences(context_.device, 1, &fence, VK_TRUE, UINT64_MAX), "running");
      api_.check(api_.vkResetFences(context_.device, 1, &fence), "running");
      api_.check(api_.vkResetCommandPool(context_.device, submission.pool.get(), 0), "running");
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
    submission.staging.finish();
    submission.commands.clear();
    submission.spares_used = 0;
  }
}

// The submission being gathered, once its place in the ring is free.
Queue::Submission& Queue::current() {
  wait(submitted_ < ring_.size() ? 0 : submitted_ + 1 - ring_.size());
  return ring_[submitted_ % ring_.size()];
}

Staging& Queue::staging_for(int64_t bytes) {
  if (!current().staging.has_room(bytes)) submit();
  return current().staging;
}

void Queue::end_transfers() {
  if (transfers_ == VK_NULL_HANDLE) return;
  if (current().staging.has_downloads()) barrier(api_, transfers_, kTransfer, kHost);
  api_.check(api_.vkEndCommandBuffer(std::exchange(transfers_, VK_NULL_HANDLE)), "recording");
}

}  // namespace ingot::gpu::vulkan
