// Kernels in a device's own language, for what shaders cannot reach. They take the steps that they know, and
// may keep weights and pages in an order of their own.
#pragma once

#include "backends/gpu/kernels/linear.h"

namespace ingot::gpu {

// A matrix without parts, which only its specialist can read.
class SpecialMatrix : public Matrix {
 public:
  using Matrix::Matrix;

  // Plans taking in some rows, which start at a multiple of 16. `spare` has five bytes for each weight.
  virtual void take(Planner& planner, const Part& part, Region spare) = 0;

  // As the functions of linear.h.
  virtual void multiply(Planner& planner, const Product& product) const = 0;
  virtual int64_t expert_tile_rows(int64_t rows) const = 0;
};

class Specialist {
 public:
  virtual ~Specialist() = default;

  // As in Backend.
  virtual void expect_allocations(int64_t bytes) = 0;
  // Null if the matrix is left to the shaders.
  virtual std::unique_ptr<SpecialMatrix> claim(const Packing& packing, const MatrixReaders& readers,
                                               const std::set<std::string>& rejected) = 0;
  // Memory that is not among that which the device has been told to expect.
  virtual std::unique_ptr<Buffer> allocate_apart(int64_t bytes) = 0;
  // False if the step is left to the shaders.
  virtual bool plan(Planner& planner, const Plan& plan, size_t index) = 0;
};

}  // namespace ingot::gpu
