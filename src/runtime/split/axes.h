// Which axes of a module can be shared among several ways, found from its graphs alone.
//
// A stretch begins with products that give each way some of their results, goes through ops that treat heads
// or features apart, and ends with products whose inputs those are. Its axes are cut all together, or, if
// anything else touches one of them, not at all.
#pragma once

#include <map>

#include "ir/module.h"
#include "runtime/split/cut.h"

namespace ingot {

class SplitAxes {
 public:
  // Refuses if the heads cannot be shared.
  SplitAxes(const Module& module, int ways);

  // Of a value's last axis, a weight's axis, or the heads of a state. Null for one that stays whole.
  const Bands* of_value(size_t function, ValueId id) const { return cut(value_starts_[function] + id); }
  const Bands* of_weight(size_t weight, size_t axis) const { return cut(2 * weight + axis); }
  const Bands* of_state(size_t state) const { return cut(states_start_ + state); }

 private:
  using Axis = size_t;

  const Bands* cut(Axis axis) const { return is_whole_[stretch_of(axis)] ? nullptr : &bands_[axis]; }
  Axis stretch_of(Axis axis) const;
  void keep_whole(Axis axis) { is_whole_[stretch_of(axis)] = true; }
  // The axis joins the stretch of another, and must be cut like this.
  void demand(Axis axis, const Bands& bands, Axis other);

  // These concern the function that is being visited, from its end to its start.
  Axis axis_of(ValueId id, size_t weight_axis = 0) const;
  int64_t width_of(ValueId id) const;
  const Bands& settled(ValueId id);
  void visit(const Node& node);
  // Each returns the inputs that it has dealt with. All others stay whole.
  std::vector<size_t> visit_product(const Node& node);
  std::vector<size_t> visit_mixture(const Node& node);
  std::vector<size_t> visit_attention(const Node& node);
  std::vector<size_t> visit_scan(const Node& node);
  std::vector<size_t> visit_features(const Node& node);

  const Module& module_;
  int64_t ways_;
  size_t states_start_;
  std::vector<size_t> value_starts_;
  mutable std::vector<Axis> parents_;
  std::vector<bool> is_whole_;
  std::vector<Bands> bands_;
  std::map<Axis, std::map<int64_t, Bands>> slices_;  // by where each starts
  size_t function_ = 0;
};

}  // namespace ingot
