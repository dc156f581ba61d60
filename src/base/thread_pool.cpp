#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>

#include "base/error.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

// Spinning covers the gap between two steps. After that a thread offers its core to others, and at last
// sleeps.
constexpr microseconds kSpinning{20};
// A worker stays awake through the gap between two tokens.
constexpr microseconds kWorkerPatience{1000};
// A range that takes longer than this may belong to a worker without a core, which can then have the
// caller's.
constexpr microseconds kCallerPatience{200};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns once `counter` holds a value that is `ready`. Whoever stores such a value must notify.
void await(const std::atomic<int32_t>& counter, microseconds patience, auto ready) {
  if (ready(counter.load())) return;
  const Clock::time_point start = Clock::now();
  for (int32_t seen = counter.load(); !ready(seen); seen = counter.load()) {
    const Clock::duration waited = Clock::now() - start;
    if (waited < kSpinning) {
      relax();
    } else if (waited < patience) {
      std::this_thread::yield();
    } else {
      counter.wait(seen);
    }
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads) : threads_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}. Use fewer --threads", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  unclaimed_ = kStopping;
  unclaimed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run_job(const Job& job, int64_t most) {
  INGOT_ASSERT(job.count <= INT32_MAX);
  job_ = job;
  most_.store(static_cast<int32_t>(std::clamp<int64_t>(most, 1, INT32_MAX)), std::memory_order_relaxed);
  unfinished_.store(static_cast<int32_t>(job.count), std::memory_order_relaxed);
  unclaimed_ = static_cast<int32_t>(job.count);
  unclaimed_.notify_all();
  work(0);
  await(unfinished_, kCallerPatience, [](int32_t left) { return left == 0; });
}

void ThreadPool::work(int thread) {
  for (int32_t left = unclaimed_.load(); left > 0;) {
    const int32_t share = threads_ == 1 ? left : left / (2 * threads_);
    const int32_t size = std::clamp(share, 1, most_.load(std::memory_order_relaxed));
    if (!unclaimed_.compare_exchange_weak(left, left - size)) continue;
    // The claim may have fallen on a later job than `left` was read from. It is valid there too, but may be
    // larger than that job allows.
    const int64_t end = job_.count - left + size;
    const int64_t most = most_.load(std::memory_order_relaxed);
    for (int64_t first = end - size; first < end; first += most) {
      job_.call(job_.context, first, std::min(first + most, end), thread);
    }
    if (unfinished_.fetch_sub(size) == size && thread != 0) unfinished_.notify_one();
    left = unclaimed_.load();
  }
}

void ThreadPool::serve(int thread) {
  while (unclaimed_.load() != kStopping) {
    work(thread);
    await(unclaimed_, kWorkerPatience, [](int32_t left) { return left != 0; });
  }
}

}  // namespace ingot
