// Which device runs what, when one cannot take everything.
#pragma once

#include "runtime/backend.h"

namespace ingot {

// Device 0 is the one that was asked for, and each further one is the Backend::overflow of the one before.
// Layers fill them in order. A node goes where its layer is, and moves on if that device lacks its op.
class Placement {
 public:
  // `state_bytes` has an entry for each state. Every device keeps `working_bytes` free; with 0, an eighth of
  // its room.
  Placement(Backend& first, const Module& module, const std::vector<int64_t>& state_bytes,
            int64_t working_bytes);

  ~Placement();
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;

  size_t devices() const { return backends_.size(); }
  Backend& backend(size_t device) const { return *backends_[device]; }
  bool holds_weight(size_t device, size_t weight) const;
  size_t device_of_state(size_t state) const { return state_homes_[state].value_or(0); }
  // For each node. A task may have appended nodes without weights or state to one of the module's functions.
  std::vector<size_t> devices_of(const Function& function) const;

  // "vulkan:0 (...) with 9 layers; cpu (...) with 7 layers"
  std::string description() const;

 private:
  bool open_next();
  void place_layers(const std::vector<int64_t>& state_bytes, int64_t working_bytes);
  void place_nodes();
  std::optional<size_t> wanted_device(const Function& function, const Node& node) const;

  const Module& module_;
  std::vector<Backend*> backends_;
  std::vector<std::unique_ptr<Backend>> opened_;
  int64_t taken_from_first_ = 0;  // of its room, which another model may want too
  std::vector<int> layer_counts_;
  std::vector<size_t> weight_homes_;
  std::vector<std::optional<size_t>> state_homes_;
  std::set<std::pair<size_t, size_t>> held_;  // device and weight
};

}  // namespace ingot
