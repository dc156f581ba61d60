#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "base/file.h"
#include "runtime/plan.h"

namespace ingot {

// A plan with its kernels chosen. It keeps no pointer to the plan.
class Program {
 public:
  virtual ~Program() = default;

  // The optional kernel variants that it uses. Baseline kernels are not listed.
  std::set<std::string> variants;
};

struct KernelTime {
  size_t step = 0;  // in the plan
  std::string kernel;
  double seconds = 0;
};

// The names of the ops that take a matrix. A product of patches counts as a `patches`.
using MatrixReaders = std::set<std::string_view>;

// Names a point in a back end's queue.
using Ticket = uint64_t;

// A device that runs plans. Work takes effect in the order in which it is asked for, but may still be under
// way when a method returns. One thread uses a back end at a time, and it outlives all that it made.
class Backend {
 public:
  virtual ~Backend() = default;

  // "cpu (AVX2, 8 threads)"
  virtual std::string description() const = 0;

  // A back end that supports the ops of fused_ops.h is given those in place of their parts.
  virtual bool supports(std::string_view op) const = 0;

  // The most bytes of one tensor that a kernel can reach. A back end with such a limit takes a layer's pages
  // in several buffers.
  virtual int64_t largest_binding() const { return INT64_MAX; }
  // Aligned to kTensorAlignment; the contents are arbitrary.
  virtual std::unique_ptr<Buffer> allocate(int64_t bytes) = 0;
  // Tells that the next allocations and matrices add up to about this much, and will be freed together.
  virtual void expect_allocations(int64_t /*bytes*/) {}
  // May keep pointing at the matrix's bytes, which outlive the result.
  virtual std::unique_ptr<LoadedMatrix> load_matrix(const PackedMatrix& matrix,
                                                    const MatrixReaders& readers) = 0;

  virtual std::unique_ptr<Program> prepare(const Plan& plan) = 0;
  // Whether kernels are compiled for their shapes, so that it pays to tell of plans before they are needed.
  virtual bool foresees() const { return false; }
  // The next prepare() then compiles this plan's kernels too, side by side with its own.
  virtual void foresee(const Plan& /*plan*/) {}
  // Allocates nothing.
  virtual void run(Program& program) = 0;
  // Runs the program to its end, and times each kernel.
  virtual std::vector<KernelTime> profile(Program& program) = 0;

  // Takes the bytes at once.
  virtual void write(Region to, Bytes from) = 0;
  // Fills `to` by the time that a later submit() has been waited for.
  virtual void read(Region from, std::span<std::byte> to) = 0;
  virtual void copy(Region from, Region to) = 0;

  // Whether it can do the following with `other`, which spares data the way through the host.
  virtual bool can_reach(const Backend& /*other*/) const { return false; }
  virtual void send(Region /*from*/, Backend& /*other*/, Region /*to*/) {}
  // Later work waits for all that `other` had been asked for at its last mark().
  virtual void follow(Backend& /*other*/) {}
  virtual void mark() {}

  // Whether the host is free while the device works, so that queueing a step ahead pays.
  virtual bool is_asynchronous() const = 0;
  virtual Ticket submit() = 0;
  virtual void wait(Ticket ticket) = 0;
  void finish() { wait(submit()); }

  // The most bytes a second that a kernel can read from the device's memory, measured now.
  virtual double measure_bandwidth() = 0;

  // If set, a back end that works on the caller's thread calls it before each step. It may throw.
  std::function<void()> between_steps;

  // Variants that prepare() must not choose, because they failed a check or to test the others.
  std::set<std::string> rejected_variants;

  // If set, opens the device that takes the ops which this one lacks, and the layers beyond its `room` in
  // bytes.
  std::function<std::unique_ptr<Backend>()> overflow;
  std::optional<int64_t> room;
};

}  // namespace ingot
