// What passes between the stand-in and a kernel that was compiled for the CPU. It includes nothing, since
// every kernel's compilation reads it.
#pragma once

namespace standin {

inline constexpr unsigned kBufferSlots = 31, kMostLanes = 64;

struct Memory {
  char* data;
  unsigned long bytes;
};

struct Thread {
  unsigned index, lane, team;
};

struct alignas(16) Offer {
  char bytes[16];
};

// What the lanes of a SIMD-group have brought to one of its functions.
struct Meeting {
  Offer offers[kMostLanes];
  unsigned lanes;
  bool has_result;  // the first lane to go on may leave one for the others
  Offer result;
};

// Lanes must agree on why they meet.
enum class Purpose : unsigned char { kBarrier, kSum, kMaximum, kMinimum, kShuffle, kProduct };

struct Gpu {
  Memory buffers[kBufferSlots];
  char* threadgroup_memory;
  unsigned group[3], groups[3], threads;
  const Thread* thread;  // the one that is running

  // These return when the others have arrived.
  void (*barrier)();
  Meeting& (*meet)(Purpose purpose, const Offer& offer);
  // Ends the process.
  void (*out_of_bounds)(long index, unsigned long count);
};

struct Limits {
  unsigned most_threads, threadgroup_bytes;
};

// A compiled library exports one, as `standin_kernel`.
struct Kernel {
  const char* name;
  unsigned buffers;  // a bit for each slot that it declares
  bool uses_simd, uses_matrices;
  // Gives the macros CONSTANT_0 and on their values, until the next call.
  Limits (*configure)(Gpu* gpu, const unsigned* constants, unsigned count);
  void (*run)();
};

}  // namespace standin
