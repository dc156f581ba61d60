#include "backends/gpu/metal/queue.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace ingot::gpu::metal {
namespace {

// Enough to keep the GPU busy while the host fills the next, and each may hold a staging buffer.
constexpr size_t kMostRunning = 3;

constexpr std::string_view kMemoryRemedy = "Use a smaller --context, a quantized model or --device cpu";

Id handle_of(const Region& region) { return static_cast<MetalBuffer*>(region.buffer)->handle.get(); }

}  // namespace

std::unique_ptr<MetalBuffer> new_buffer(const Adapter& adapter, int64_t bytes, uint64_t storage) {
  const Pool pool;
  const auto length = static_cast<uint64_t>(round_up(std::max<int64_t>(bytes, 1), kTensorAlignment));
  if (const uint64_t most = api().max_buffer_length(adapter.device.get()); length > most) {
    refuse("{} holds {} at most in one buffer, and this needs {}. {}", adapter.properties.name,
           human_bytes(most), human_bytes(length), kMemoryRemedy);
  }
  Owned buffer(api().new_buffer(adapter.device.get(), length, storage | adapter.tracking()));
  if (!buffer) fail("the GPU ran out of memory while allocating. {}", kMemoryRemedy);
  return std::make_unique<MetalBuffer>(std::move(buffer));
}

Command::Command(const Dispatch& dispatch)
    : pipeline(static_cast<const MetalPipeline*>(dispatch.pipeline)),
      groups{dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]},
      after_barrier(dispatch.after_barrier) {
  INGOT_ASSERT(dispatch.bindings.size() <= kParametersIndex);
  for (const Region& region : dispatch.bindings) {
    buffers.push_back(handle_of(region));
    offsets.push_back(region.offset);
  }
  std::ranges::copy(dispatch.parameters, parameters.begin());
}

Queue::Queue(const Adapter& adapter) : adapter_(adapter) {
  const Pool pool;
  queue_.reset(api().new_queue(adapter.device.get()));
  const bool needs_fence = adapter.tracking() == kUntracked;
  if (needs_fence) fence_.reset(api().new_fence(adapter.device.get()));
  if (!queue_ || (needs_fence && !fence_))
    fail("{} gives no command queue. Use --device cpu", adapter.properties.name);
  // Residency sets have crashed Intel Macs.
  if (adapter.is_apple_silicon) residency_ = Residency::open(adapter.device.get(), queue_.get());
}

std::unique_ptr<MetalBuffer> Queue::resident(std::unique_ptr<MetalBuffer> buffer) {
  if (residency_) residency_->add(buffer->handle.get());
  buffer->residency = residency_;
  return buffer;
}

Queue::~Queue() {
  const Pool pool;
  end_encoding();
  for (const Submission& submission : running_) api().wait_until_completed(submission.commands.get());
}

void Queue::play(std::span<const Command> commands) {
  const Pool pool;
  const Api& mtl = api();
  bool follows_other_work = encoding_ == Encoding::kDispatches;
  Id encoder = encoder_for(Encoding::kDispatches);
  for (const Command& command : commands) {
    const bool waits = std::exchange(follows_other_work, false) || command.after_barrier;
    if (waits && adapter_.is_apple_silicon) mtl.barrier(encoder, kBarrierBuffers);
    // Vulkan allows an empty grid, and Metal does not.
    if (command.groups.width * command.groups.height * command.groups.depth == 0) continue;
    mtl.set_pipeline(encoder, command.pipeline->state.get());
    mtl.set_buffers(encoder, command.buffers.data(), command.offsets.data(), {0, command.buffers.size()});
    mtl.set_bytes(encoder, command.parameters.data(), sizeof(command.parameters), kParametersIndex);
    mtl.dispatch(encoder, command.groups, {command.pipeline->threads, 1, 1});
  }
}

double Queue::time(const Command& command) {
  wait(submit());
  play({&command, 1});
  const Owned commands = retained(gathering_.commands.get());
  wait(submit());
  return api().end_time(commands.get()) - api().start_time(commands.get());
}

std::span<std::byte> Queue::stage(Region to) {
  const Staging::Part staged = staging_for(to.size).take(to.size);
  copy(staged.region, to);
  return staged.bytes;
}

void Queue::read(Region from, std::byte* to) { copy(from, staging_for(from.size).take_for(to, from.size)); }

void Queue::copy(Region from, Region to) {
  if (from.size == 0) return;
  const Pool pool;
  if (encoding_ != Encoding::kCopies) copies_.clear();
  // The copies of one encoder may overlap in time.
  if (copies_.add({&from, 1}, {&to, 1})) end_encoding();
  api().copy(encoder_for(Encoding::kCopies), handle_of(from), from.offset, handle_of(to), to.offset,
             from.size);
}

Ticket Queue::submit() {
  if (!failure_.empty()) fail("{}", failure_);
  if (gathering_.commands) {
    const Pool pool;
    end_encoding();
    if (residency_) residency_->renew();
    api().commit(gathering_.commands.get());
    running_.push_back(std::exchange(gathering_, {}));
    if (running_.size() > kMostRunning) wait(finished_ + 1);
  }
  return finished_ + running_.size();
}

void Queue::wait(Ticket ticket) {
  if (!failure_.empty()) fail("{}", failure_);
  const Pool pool;
  for (; finished_ < ticket; ++finished_) {
    Submission& oldest = running_.front();
    api().wait_until_completed(oldest.commands.get());
    check(oldest.commands.get());
    oldest.staging.finish();
    if (oldest.staging_buffer) spare_staging_.push_back(std::move(oldest.staging_buffer));
    running_.pop_front();
  }
}

Id Queue::encoder_for(Encoding encoding) {
  if (!failure_.empty()) fail("{}", failure_);
  if (encoding_ == encoding) return encoder_.get();
  end_encoding();
  const Api& mtl = api();
  if (!gathering_.commands) gathering_.commands = retained(mtl.command_buffer(queue_.get()));
  if (Id commands = gathering_.commands.get()) {
    const uint64_t order = adapter_.is_apple_silicon ? kDispatchConcurrent : kDispatchSerial;
    encoder_ = retained(encoding == Encoding::kCopies ? mtl.blit_encoder(commands)
                                                      : mtl.compute_encoder(commands, order));
  }
  if (!encoder_) give_up("the GPU takes no more commands. Try again, or use --device cpu");
  if (is_fence_updated_) mtl.wait_for_fence(encoder_.get(), fence_.get());
  encoding_ = encoding;
  return encoder_.get();
}

void Queue::end_encoding() {
  if (encoder_ && fence_) {
    api().update_fence(encoder_.get(), fence_.get());
    is_fence_updated_ = true;
  }
  if (encoder_) api().end_encoding(encoder_.get());
  encoder_.reset();
  encoding_ = Encoding::kNothing;
}

Staging& Queue::staging_for(int64_t bytes) {
  if (!gathering_.staging.has_room(bytes)) submit();
  if (std::unique_ptr<MetalBuffer>& buffer = gathering_.staging_buffer; !buffer) {
    if (spare_staging_.empty())
      spare_staging_.push_back(new_buffer(adapter_, Device::kStagingBytes, kStorageShared));
    buffer = std::move(spare_staging_.back());
    spare_staging_.pop_back();
    const Pool pool;
    gathering_.staging = {buffer.get(), api().contents(buffer->handle.get())};
  }
  return gathering_.staging;
}

void Queue::check(Id commands) {
  if (api().status(commands) == kStatusCompleted) return;
  Id error = api().error(commands);
  if (error != nullptr && api().code(error) == kErrorOutOfMemory)
    give_up(str("the GPU ran out of memory while running. {}", kMemoryRemedy));
  give_up(str("the GPU was lost while running ({}). Try again, or use --device cpu", describe_error(error)));
}

void Queue::give_up(const std::string& message) {
  failure_ = message;
  // Whoever catches this will free, or unmap, what the later submissions use.
  for (const Submission& submission : running_) api().wait_until_completed(submission.commands.get());
  fail("{}", failure_);
}

}  // namespace ingot::gpu::metal
