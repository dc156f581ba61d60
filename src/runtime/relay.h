#pragma once

#include <deque>

#include "runtime/executable.h"

namespace ingot {

// A function that runs in partitions on several devices. Values pass between devices through the host, and
// the arguments and results lie on the first.
class Relay {
 public:
  // `devices` has an entry for each node.
  Relay(Instance& instance, const Function& function, const std::vector<size_t>& devices);

  // Adds the cost of each kernel to `profile`, if there is one, and the variants used to `variants`.
  const std::vector<Tensor>& run(const Call& call, std::vector<StepProfile>* profile,
                                 std::set<std::string>& variants);

 private:
  struct Partition {
    Partition(Instance& part, const Function& function)
        : backend(part.backend()),
          inputs(function.inputs),
          outputs(function.outputs),
          executable(part, function) {}

    Backend& backend;
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    Executable executable;
  };

  Instance& instance_;
  Function function_;
  std::deque<Partition> partitions_;
};

}  // namespace ingot
