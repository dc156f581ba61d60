// Each thread of a threadgroup is a fiber, which runs until it must wait. A SIMD-group runs as far ahead of
// the others as barriers allow, and so does each lane within it. That makes a missing barrier show in one
// order or the other.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "mac.h"
#include "runtime.h"
#include "shaders.h"

// Saves what a callee must on this stack, and goes on from another.
extern "C" void standin_switch(void** from, void* to);
asm(R"(
  .pushsection .text
  .type standin_switch, @function
standin_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace standin {
namespace {

constexpr size_t kMostThreads = 1024, kStackBytes = 128 << 10, kPageBytes = 4096, kSavedRegisters = 6;

enum class State : uint8_t { kMeeting, kAtBarrier, kFinished };

struct Fiber {
  Thread thread;
  void* stack = nullptr;
  State state = State::kFinished;
  Purpose purpose = Purpose::kBarrier;
};

std::mutex mutex;  // for all that follows, and for each kernel's constants
Gpu gpu;
const Kernel* kernel;
alignas(64) std::array<char, 32 << 10> threadgroup_memory;
std::array<Fiber, kMostThreads> fibers;
void* scheduler_stack;
// The lanes of a turn hand over to one another directly, which keeps the processor's guesses of returns
// right.
Fiber *current, *last;
ptrdiff_t step;
// Lanes read the last meeting while they bring their offers to the next.
std::array<Meeting, 2> meetings;
size_t next_meeting;

void give_way(State state) {
  Fiber& self = *current;
  self.state = state;
  if (&self == last) {
    standin_switch(&self.stack, scheduler_stack);
  } else {
    current += step;
    gpu.thread = &current->thread;
    standin_switch(&self.stack, current->stack);
  }
}

[[noreturn]] void fiber_main() {
  for (;;) {
    kernel->run();
    give_way(State::kFinished);
  }
}

Meeting& meet(Purpose purpose, const Offer& offer) {
  Meeting& meeting = meetings[next_meeting];
  meeting.offers[current->thread.lane] = offer;
  current->purpose = purpose;
  give_way(State::kMeeting);
  return meeting;
}

[[noreturn]] void misbehaves(const std::string& how) {
  violation(
      str("{} {}, in threadgroup ({}, {}, {})", kernel->name, how, gpu.group[0], gpu.group[1], gpu.group[2]));
}

void out_of_bounds(long index, unsigned long count) {
  misbehaves(str("is out of bounds, at element {} of {} in thread {}", index, count, gpu.thread->index));
}

// A fiber lasts as long as the process, and waits between threadgroups as if it had just finished one.
void start(Fiber& fiber) {
  void* memory = ::mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED && ::mprotect(memory, kPageBytes, PROT_NONE) == 0,
          "there is no memory for a stack");
  // Staggered, so that the tops of the stacks do not fight over a few sets of the cache.
  auto** top =
      reinterpret_cast<void**>(static_cast<char*>(memory) + kStackBytes - fiber.thread.index % 64 * 448);
  top[-2] = reinterpret_cast<void*>(fiber_main);
  fiber.stack = top - 2 - kSavedRegisters;
}

// Until all its lanes are at a barrier, or have finished.
State run_team(std::span<Fiber> team) {
  for (;;) {
    current = step > 0 ? &team.front() : &team.back();
    last = step > 0 ? &team.back() : &team.front();
    gpu.thread = &current->thread;
    standin_switch(&scheduler_stack, current->stack);
    const Fiber& first = team.front();
    for (const Fiber& other : team) {
      if (other.state != first.state || (first.state == State::kMeeting && other.purpose != first.purpose))
        misbehaves("has a barrier or a SIMD-group function that only some lanes reach");
    }
    if (first.state != State::kMeeting) return first.state;
    meetings[next_meeting].lanes = team.size();
    meetings[next_meeting].has_result = false;
    next_meeting ^= 1;
  }
}

void run_threadgroup(unsigned lanes) {
  const unsigned teams = (gpu.threads + lanes - 1) / lanes;
  for (unsigned waiting = teams; waiting > 0;) {
    if (waiting < teams) misbehaves("has a barrier that only some threads reach");
    waiting = 0;
    for (unsigned turn = 0; turn < teams; ++turn) {
      const unsigned first = (step > 0 ? turn : teams - 1 - turn) * lanes;
      waiting +=
          run_team({&fibers[first], std::min(lanes, gpu.threads - first)}) == State::kAtBarrier ? 1 : 0;
    }
  }
}

}  // namespace

Limits limits_of(const Kernel& configured, const std::vector<unsigned>& constants) {
  const std::scoped_lock lock(mutex);
  return configured.configure(&gpu, constants.data(), constants.size());
}

void run(const Launch& launch) {
  const std::scoped_lock lock(mutex);
  kernel = launch.shader.kernel;
  kernel->configure(&gpu, launch.shader.constants.data(), launch.shader.constants.size());
  gpu = {.threadgroup_memory = threadgroup_memory.data(),
         .threads = launch.threads,
         .barrier = [] { give_way(State::kAtBarrier); },
         .meet = meet,
         .out_of_bounds = out_of_bounds};
  std::ranges::copy(launch.buffers, gpu.buffers);
  std::ranges::copy(launch.groups, gpu.groups);
  for (unsigned index = 0; index < launch.threads; ++index) {
    fibers[index].thread = {index, index % launch.lanes, index / launch.lanes};
    if (fibers[index].stack == nullptr) start(fibers[index]);
  }
  step = runs_backward() ? -1 : 1;
  const uint64_t count = uint64_t{gpu.groups[0]} * gpu.groups[1] * gpu.groups[2];
  for (uint64_t turn = 0; turn < count; ++turn) {
    uint64_t index = step > 0 ? turn : count - 1 - turn;
    for (size_t axis = 0; axis < launch.groups.size(); index /= gpu.groups[axis++])
      gpu.group[axis] = index % gpu.groups[axis];
    // NaN, so that reading before writing shows.
    std::memset(threadgroup_memory.data(), 0xff, launch.shader.limits.threadgroup_bytes);
    run_threadgroup(launch.lanes);
  }
}

}  // namespace standin
