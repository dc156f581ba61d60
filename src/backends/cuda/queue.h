#pragma once

#include "backends/cuda/context.h"
#include "backends/gpu/hazards.h"
#include "backends/gpu/staging.h"

namespace ingot::gpu::cuda {

// A stream, and the pinned memory through which the host's bytes go. The context is current in every call.
class Queue {
 public:
  explicit Queue(const Context& context);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // For further work, after all the transfers so far.
  Stream stream();

  // As in Device.
  std::span<std::byte> stage(Region to);
  void read(Region from, std::byte* to);
  void copy(Region from, Region to);
  Ticket submit();
  void wait(Ticket ticket);

 private:
  struct Submission {
    std::shared_ptr<const Event> done;
    Staging staging;
  };
  // As the kernel for small transfers takes it.
  struct Transfer {
    Address from;
    Address to;
    uint64_t bytes;
  };
  static constexpr size_t kMostTransfers = 16;

  Submission& current();
  Staging& staging_for(int64_t bytes);
  void send_transfers();

  const Context& context_;
  const Api& api_;
  std::shared_ptr<const Stream> stream_;
  std::array<Submission, 4> ring_;
  std::shared_ptr<void* const> pinned_;
  CudaBuffer staging_;
  CudaPipeline copier_;
  std::vector<Transfer> transfers_;  // which are not yet sent
  Hazards hazards_;
  Ticket submitted_ = 0;
  Ticket finished_ = 0;
};

}  // namespace ingot::gpu::cuda
