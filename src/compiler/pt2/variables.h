// The archive's tensors by name. PyTorch may write to one in place, or through a view of it; here that makes
// a new value, and its other views are then taken again.
#pragma once

#include "compiler/pt2/ops/lowerings.h"

namespace ingot::pt2 {

class Variables {
 public:
  // Learns which of the program's tensors share memory.
  Variables(Graph& graph, const Program& program);

  bool is_written(const Argument& tensor) const { return writes_.contains(owner_of(tensor.text)); }

  void define(const Argument& tensor, Array value);
  // For a value from another graph, which may spell its sizes differently.
  void bind(const Argument& tensor, Array value) { define(tensor, as_described(std::move(value), tensor)); }
  Array read(const Argument& tensor);
  void run(const Operation& operation);

 private:
  // How a tensor was taken from the first argument of an operation.
  struct View {
    const Operation* operation;
    size_t result;
    Sharing sharing;
    std::string owner;  // the tensor whose memory it shares, which is no view
    int depth;
  };
  struct Variable {
    Array value;
    int writes = 0;  // that its owner had had by then
  };

  const std::string& same_as(const std::string& name) const;
  const std::string& owner_of(const std::string& name) const;
  int writes_to(const std::string& name) const;
  bool is_copied(const Operation& operation, std::string_view name) const;
  OpCall call_of(const Operation& operation);
  Results lower(const Operation& operation);
  Array as_described(Array value, const Argument& tensor);
  void write(const Argument& tensor, Array value);

  Graph& graph_;
  std::map<std::string, std::string> same_as_;  // the results of ops in place
  std::map<std::string, View> views_;
  std::set<std::string> entangled_;    // which share memory in ways that views_ cannot say
  std::map<std::string, int> writes_;  // so far, for each owner that is ever written
  std::map<std::string, Variable> variables_;
  std::map<std::string, std::string> left_out_;  // results without a value, and why
};

}  // namespace ingot::pt2
