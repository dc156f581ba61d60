#pragma once

#include <deque>

#include "backends/gpu/hazards.h"
#include "backends/gpu/metal/adapter.h"
#include "backends/gpu/metal/pipeline.h"
#include "backends/gpu/metal/residency.h"
#include "backends/gpu/staging.h"

namespace ingot::gpu::metal {

struct MetalBuffer : Buffer {
  explicit MetalBuffer(Owned buffer) : handle(std::move(buffer)) {}
  ~MetalBuffer() override {
    if (residency) residency->remove(handle.get());
  }

  Owned handle;
  std::shared_ptr<Residency> residency;
};

// Fails if there is no memory.
std::unique_ptr<MetalBuffer> new_buffer(const Adapter& adapter, int64_t bytes, uint64_t storage);

// A dispatch in the form that an encoder takes. Metal's command buffers cannot be replayed, so each play
// encodes.
struct Command {
  explicit Command(const Dispatch& dispatch);

  const MetalPipeline* pipeline;
  std::vector<Id> buffers;
  std::vector<uint64_t> offsets;
  std::array<uint32_t, kMostParameterWords> parameters{};
  Size groups;
  bool after_barrier;
};

// Gathers work into command buffers. Metal orders encoders that share a tracked buffer by itself.
class Queue {
 public:
  explicit Queue(const Adapter& adapter);
  ~Queue();

  // For a buffer that kernels will use.
  std::unique_ptr<MetalBuffer> resident(std::unique_ptr<MetalBuffer> buffer);
  void play(std::span<const Command> commands);
  // Runs it alone, and returns the GPU's seconds.
  double time(const Command& command);
  // As in Device.
  std::span<std::byte> stage(Region to);
  void read(Region from, std::byte* to);
  void copy(Region from, Region to);
  Ticket submit();
  void wait(Ticket ticket);

 private:
  enum class Encoding : uint8_t { kNothing, kDispatches, kCopies };

  struct Submission {
    Owned commands;
    std::unique_ptr<MetalBuffer> staging_buffer;  // once there is a transfer
    Staging staging;
  };

  Id encoder_for(Encoding encoding);
  void end_encoding();
  Staging& staging_for(int64_t bytes);
  void check(Id commands);
  // The queue is of no use after a failure, which every later call reports again.
  [[noreturn]] void give_up(const std::string& message);

  const Adapter& adapter_;
  Owned queue_;
  // For untracked buffers. Each encoder waits for it first and updates it last, the order that allows reuse.
  Owned fence_;
  bool is_fence_updated_ = false;
  std::shared_ptr<Residency> residency_;
  Submission gathering_;
  std::deque<Submission> running_;
  // AMD's driver slows down, and then stalls, if each transfer has a new buffer.
  std::vector<std::unique_ptr<MetalBuffer>> spare_staging_;
  Owned encoder_;
  Encoding encoding_ = Encoding::kNothing;
  Hazards copies_;
  Ticket finished_ = 0;
  std::string failure_;
};

}  // namespace ingot::gpu::metal
