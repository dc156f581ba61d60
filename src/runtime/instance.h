#pragma once

#include <functional>

#include "runtime/backend.h"
#include "runtime/page_pool.h"

namespace ingot {

class Placement;
struct TensorSplit;

struct InstanceOptions {
  // For the first state group, and those that the task fills itself. The groups of a decoder's windowed
  // layers follow, and get what `slots` windows and a step take, or as many pages as the first if that is
  // less.
  std::vector<int64_t> pages;
  int64_t slots = 1;        // the sequences and snapshots that are held at once
  int64_t step_rows = 0;    // the most rows of one step, or 0 if that is not known
  bool int8_pages = false;  // in the decoder's groups, whatever the module says
  // What a device keeps free for activations if layers overflow it; with 0, a guess.
  int64_t working_bytes = 0;
  // For checking kernels: every tensor lies alone between guard bytes, and all memory starts as NaN.
  bool guarded = false;
  // Likewise: pages lie in this many buffers, on a back end whose bindings are limited at all.
  int least_page_buffers = 1;
  // Told of each weight once it has been loaded, so that pages which were only copied can be dropped.
  std::function<void(Bytes)> after_loading;
  // Called after weights have been read. It throws if their bytes were not what they should be. A GPU reads
  // borrowed rows only as it loads them.
  std::function<void(bool reads_borrowed)> check_weights;
};

// How far back a sequence with windowed layers can be cut, as when guessed tokens turn out wrong.
inline constexpr int64_t kMostRewind = 32;
// A snapshot holds this much before its windows, so that it can also serve a prompt whose end differs.
inline constexpr int64_t kSharedLeeway = int64_t{2} * kPageTokens;

// The most pages that a sequence or a snapshot holds of a window, which may start and end within one.
inline int64_t window_pages(int64_t window) { return (window + kSharedLeeway) / kPageTokens + 3; }

// The pages of each state group.
std::vector<int64_t> group_pages(const Module& module, const InstanceOptions& options);

// The module's states as an instance with these options keeps them.
std::vector<State> states_for(const Module& module, const InstanceOptions& options);

// The bytes of each of them.
std::vector<int64_t> state_bytes(const Module& module, const InstanceOptions& options);

// A module on a back end: its weights and its state. The module, the bytes and the back end outlive it. What
// the back end cannot take lies in further parts, on the devices that it overflows to. On a SplitBackend,
// module() is the one that each way runs, and only its functions can be called.
class Instance {
 public:
  Instance(Backend& backend, const Module& module, std::span<const Bytes> weights,
           const InstanceOptions& options);
  ~Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  Backend& backend() const { return backend_; }
  const Module& module() const { return module_; }
  bool guarded() const { return guarded_; }

  const Placement& placement() const { return *placement_; }
  // Part 0 is this.
  Instance& part(size_t device) { return device == 0 ? *this : *parts_[device - 1]; }
  size_t device() const { return device_; }
  // Names every device that has a part.
  std::string description() const;

  void check_weights() const;
  const Tensor& weight(int index) const { return weights_[index]; }
  const State& state(int index) const { return states_[index]; }
  const StateMemory& pages(int state) const { return pages_[state]; }
  int groups() const { return static_cast<int>(pools_.size()); }
  PagePool& pool(int group) { return pools_[group]; }

  // In every state of the group.
  void copy_page(int group, int64_t from, int64_t to) { copy_state(group, &State::page_bytes, from, to); }
  void copy_slot(int group, int64_t from, int64_t to) { copy_state(group, &State::slot_bytes, from, to); }

  // Memory that lives as long as `owner`.
  Region allocate(int64_t bytes, std::shared_ptr<Buffer>& owner);
  // Whether every guard byte is as it was. Waits for the back end.
  bool guards_intact();

 private:
  Instance(Backend& backend, const std::shared_ptr<const TensorSplit>& split, const Module& whole,
           std::span<const Bytes> weights, const InstanceOptions& options);
  Instance(std::shared_ptr<const Placement> placement, size_t device,
           std::shared_ptr<const TensorSplit> split, const Module& whole, std::span<const Bytes> weights,
           const InstanceOptions& options);

  StateMemory allocate_state(const State& state, int64_t bytes, int least_buffers);
  void copy_state(int group, int64_t (State::*unit)() const, int64_t from, int64_t to);
  void load_weights(const Module& whole, std::span<const Bytes> weights, const InstanceOptions& options);

  std::shared_ptr<const TensorSplit> split_;
  std::shared_ptr<const Placement> placement_;
  size_t device_;
  Backend& backend_;
  const Module& module_;
  std::vector<State> states_;
  bool guarded_;
  std::function<void(bool)> check_weights_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  std::vector<std::unique_ptr<LoadedMatrix>> matrices_;
  std::vector<Tensor> weights_;
  std::vector<StateMemory> pages_;
  std::vector<PagePool> pools_;
  std::vector<std::pair<std::shared_ptr<Buffer>, Region>> guards_;
  std::vector<std::unique_ptr<Instance>> parts_;
};

// Waits for the back end before memory that it may be using is freed. A lost device has nothing to wait for.
void finish_quietly(Backend& backend) noexcept;

// Does so on leaving a scope, for queued reads that point into it.
class Finisher {
 public:
  explicit Finisher(Backend& backend) : backend_(backend) {}
  ~Finisher() { finish_quietly(backend_); }
  Finisher(const Finisher&) = delete;
  Finisher& operator=(const Finisher&) = delete;

 private:
  Backend& backend_;
};

// Waits for the tensor, and returns its values.
std::vector<float> read_floats(Backend& backend, const Tensor& tensor);

}  // namespace ingot
