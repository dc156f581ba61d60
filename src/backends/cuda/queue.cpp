#include "backends/cuda/queue.h"

#include <algorithm>

#include "backends/cuda/ptx/translate.h"
#include "base/numeric.h"

namespace ingot::gpu::cuda {
namespace {

// A step's inputs are half a dozen transfers of a few words. The copy engines take microseconds for each, so
// one kernel does them all, with a row of blocks for each.
constexpr uint64_t kLargestSmallTransfer = 1 << 20;
constexpr unsigned kCopierThreads = 256;
constexpr const char* kCopier = R"(.visible .entry shader(.param .align 8 .b8 transfers[384]) {
  .reg .pred %beyond;
  .reg .b32 %at, %row, %block, %word;
  .reg .b64 %own, %from, %to, %bytes, %offset;
  mov.u32 %row, %ctaid.y;
  mov.u64 %own, transfers;
  mad.wide.u32 %own, %row, 24, %own;
  ld.param.u64 %from, [%own];
  ld.param.u64 %to, [%own+8];
  ld.param.u64 %bytes, [%own+16];
  mov.u32 %at, %tid.x;
  mov.u32 %block, %ctaid.x;
  mad.lo.u32 %at, %block, 256, %at;
  mul.wide.u32 %offset, %at, 4;
  setp.ge.u64 %beyond, %offset, %bytes;
  @%beyond ret;
  add.u64 %from, %from, %offset;
  add.u64 %to, %to, %offset;
  ld.volatile.global.b32 %word, [%from];
  st.global.b32 [%to], %word;
  ret;
})";

}  // namespace

Queue::Queue(const Context& context)
    : context_(context),
      api_(context.api()),
      stream_(context.make("starting", api_.cuStreamCreate, api_.cuStreamDestroy, kNonBlockingStream)),
      pinned_(context.make("starting", api_.cuMemHostAlloc, api_.cuMemFreeHost,
                           ring_.size() * Device::kStagingBytes, 0)),
      copier_(context, ptx::header(context.overlaps()) + kCopier, kCopierThreads) {
  static_assert(kMostTransfers * sizeof(Transfer) == 384);
  staging_.address = reinterpret_cast<Address>(*pinned_);  // the device sees it at the same address
  for (Submission& submission : ring_) {
    submission.done = context.make("starting", api_.cuEventCreate, api_.cuEventDestroy, kUntimedEvent);
    submission.staging = {&staging_, *pinned_, (&submission - ring_.data()) * Device::kStagingBytes};
  }
}

Queue::~Queue() {
  const Context::Scope scope(context_);
  api_.cuStreamSynchronize(*stream_);
}

Stream Queue::stream() {
  send_transfers();
  return *stream_;
}

std::span<std::byte> Queue::stage(Region to) {
  const Staging::Part staged = staging_for(to.size).take(to.size);
  copy(staged.region, to);
  return staged.bytes;
}

void Queue::read(Region from, std::byte* to) { copy(from, staging_for(from.size).take_for(to, from.size)); }

void Queue::copy(Region from, Region to) {
  if (from.size == 0) return;
  if (transfers_.size() == kMostTransfers || hazards_.add({&from, 1}, {&to, 1})) {
    send_transfers();
    hazards_.add({&from, 1}, {&to, 1});
  }
  transfers_.push_back({address_of(from), address_of(to), static_cast<uint64_t>(from.size)});
}

void Queue::send_transfers() {
  std::array<Transfer, kMostTransfers> small{};
  uint32_t count = 0;
  uint64_t longest = 0;
  hazards_.clear();
  for (const Transfer& transfer : std::exchange(transfers_, {})) {
    if (transfer.bytes > kLargestSmallTransfer) {
      api_.check(api_.cuMemcpyAsync(transfer.to, transfer.from, transfer.bytes, *stream_), "copying");
    } else {
      small[count++] = transfer;
      longest = std::max(longest, transfer.bytes);
    }
  }
  const auto blocks =
      static_cast<uint32_t>(ceil_div(static_cast<int64_t>(longest), kCopierThreads * kElementBytes));
  copier_.launch(context_, *stream_, {blocks, count, 1}, small.data(), /*may_overlap=*/false);
}

Ticket Queue::submit() {
  api_.check(api_.cuEventRecord(*current().done, stream()), "submitting work");
  return ++submitted_;
}

void Queue::wait(Ticket ticket) {
  for (; finished_ < ticket; ++finished_) {
    Submission& submission = ring_[finished_ % ring_.size()];
    const auto status = api_.cuEventSynchronize(*submission.done);
    if (status != 0) submission.staging.drop_downloads();
    api_.check(status, "running");
    submission.staging.finish();
  }
}

// The submission being gathered, once its place in the ring is free.
Queue::Submission& Queue::current() {
  if (submitted_ >= ring_.size()) wait(submitted_ + 1 - ring_.size());
  return ring_[submitted_ % ring_.size()];
}

Staging& Queue::staging_for(int64_t bytes) {
  if (!current().staging.has_room(bytes)) submit();
  return current().staging;
}

}  // namespace ingot::gpu::cuda
