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
  for (Submission& submission : ring_)
    submission.done = context.make("starting", api_.cuEventCreate, api_.cuEventDestroy, kUntimedEvent);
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
  const Region staged = take_staging(to.size);
  copy(staged, to);
  return {on_host(staged), static_cast<size_t>(to.size)};
}

void Queue::read(Region from, std::byte* to) {
  const Region staged = take_staging(from.size);
  copy(from, staged);
  current().downloads.push_back({{on_host(staged), static_cast<size_t>(from.size)}, to});
}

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
    const std::vector<Download> downloads = std::exchange(submission.downloads, {});
    api_.check(api_.cuEventSynchronize(*submission.done), "running");
    for (const Download& download : downloads) std::ranges::copy(download.staged, download.to);
    submission.staged = 0;
  }
}

// The submission being gathered, once its place in the ring is free.
Queue::Submission& Queue::current() {
  if (submitted_ >= ring_.size()) wait(submitted_ + 1 - ring_.size());
  return ring_[submitted_ % ring_.size()];
}

Region Queue::take_staging(int64_t bytes) {
  if (current().staged + bytes > Device::kStagingBytes) submit();
  const int64_t offset =
      static_cast<int64_t>(submitted_ % ring_.size()) * Device::kStagingBytes + current().staged;
  current().staged += round_up(bytes, kTensorAlignment);
  return {&staging_, offset, bytes};
}

}  // namespace ingot::gpu::cuda
