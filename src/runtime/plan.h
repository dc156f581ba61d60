// A plan is a function made concrete for one set of sizes: every tensor has its shape and its address.
#pragma once

#include <string>
#include <vector>

#include "ir/attributes.h"
#include "ir/module.h"
#include "runtime/batch.h"

namespace ingot {

// Memory on a device. Each back end derives its own.
class Buffer {
 public:
  virtual ~Buffer() = default;
};

// A weight matrix as its back end keeps it.
class LoadedMatrix {
 public:
  explicit LoadedMatrix(const Packing& packing) : packing_(packing) {}
  virtual ~LoadedMatrix() = default;
  const Packing& packing() const { return packing_; }

 private:
  Packing packing_;
};

// The strictest alignment that a GPU binding may ask for, and a whole number of cache lines.
inline constexpr int64_t kTensorAlignment = 256;

struct Region {
  Buffer* buffer = nullptr;
  int64_t offset = 0;
  int64_t size = 0;

  Region part(int64_t start, int64_t bytes) const { return {buffer, offset + start, bytes}; }
  bool overlaps(const Region& other) const {
    return buffer == other.buffer && offset < other.offset + other.size && other.offset < offset + size;
  }
};

// An operand: dense memory, a weight matrix, or neither if it is optional and absent.
struct Tensor {
  Shape shape;
  Region region;
  const LoadedMatrix* matrix = nullptr;
  DType dtype = DType::kF32;

  explicit operator bool() const { return region.buffer != nullptr || matrix != nullptr; }
  int64_t elements() const { return element_count(shape); }
  int64_t width() const { return shape.back(); }
  int64_t rows() const { return element_count(std::span(shape).first(shape.size() - 1)); }
};

// The pages or the slots of one state. What was never written may hold anything, NaN included.
struct StateMemory {
  // One, unless there are more pages than the back end can bind at once.
  std::vector<Region> buffers;
  int64_t buffer_pages = 0;  // in each but the last

  Region whole() const {
    INGOT_ASSERT(buffers.size() == 1);
    return buffers[0];
  }
};

// The most buffers that the pages of one state lie in.
inline constexpr int kMostPageBuffers = 8;

// No output is empty, and none overlaps an input.
struct Step {
  const Node* node = nullptr;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  const State* state = nullptr;
  StateMemory pages;

  template <typename Op>
  Op options() const {
    return from_attributes<Op>(node->attributes);
  }
  Tensor input(size_t index) const { return index < inputs.size() ? inputs[index] : Tensor{}; }
};

struct Plan {
  std::vector<Step> steps;
  std::vector<Tensor> results;
  BatchShape batch_shape;
  Region batch;  // its words; they change from run to run
};

// Some steps as a plan of their own, whose results include what they leave for the later ones.
Plan piece_of(const Plan& plan, size_t first, size_t count);

// The entry for an op in a back end's table of kernels, or null.
template <typename Kernel, size_t kCount>
Kernel kernel_for(std::string_view op, const std::pair<std::string_view, Kernel> (&table)[kCount]) {
  for (const auto& [name, kernel] : table) {
    if (name == op) return kernel;
  }
  return nullptr;
}

}  // namespace ingot
