// What rounding a matrix costs, given the inputs that it meets. docs/quantization.md has the reasoning.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace ingot {

// Errors e in a row change its product with an input x by e . x, whose mean square is modelled as
//   the sum of own[i] * e[i]^2  +  |the sum of loadings[i] * e[i]|^2
// The second term holds the few directions along which the inputs move together. What one group of columns
// leaves along them, its drift, the later groups can take back.
class Sensitivity {
 public:
  static constexpr int kDirections = 64;
  using Drift = std::array<float, kDirections>;

  // `inputs` are rows of `columns`. Null if they are all zero, or not all finite.
  static std::shared_ptr<const Sensitivity> measure(std::span<const float> inputs, int64_t columns,
                                                    int group);

  // The rest take one whole group, which starts at column `first`.

  // What a squared error costs in each column, once the later groups have done what they can.
  const float* importance(int64_t first) const { return &importance_[first]; }
  // Moves the weights to where they take back their share of the drift.
  void compensate(int64_t first, const Drift& drift, float* weights) const;
  void add_drift(int64_t first, const float* errors, Drift& drift) const;

 private:
  void plan_compensation(std::span<const double> own);

  int group_ = 0;
  std::vector<float> loadings_;     // [columns, directions]
  std::vector<float> corrections_;  // [groups, directions, group]
  std::vector<float> importance_;
};

}  // namespace ingot
