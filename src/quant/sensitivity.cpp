#include "quant/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/gumbel.h"
#include "base/numeric.h"
#include "base/parallel.h"
#include "base/vectorized.h"

namespace ingot {
namespace {

constexpr int kDirections = Sensitivity::kDirections;
using Direction = std::array<double, kDirections>;

// A short text shows only some of what a model meets. So each column is given further variance, which no
// other column can make up for: these shares of its own, and of the median column's.
constexpr double kOwnDoubt = 0.06;
constexpr double kCommonDoubt = 0.1;

// out[0..width) += the sum of factors[i * stride] * rows[i][0..width), for a width that is a multiple of 32.
INGOT_VECTORIZED void add_combination(const float* factors, int64_t stride, const float* rows, int64_t count,
                                      int width, float* out) {
  using Floats [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = float;
  for (int first = 0; first < width; first += 32) {
    Floats sums[4] = {};
    for (int64_t i = 0; i < count; ++i) {
      const auto* row = reinterpret_cast<const Floats*>(rows + i * width + first);
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) sums[j] += factors[i * stride] * row[j];
    }
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) reinterpret_cast<Floats*>(out + first)[j] += sums[j];
  }
}

// A matrix of `rows` rows, or its transpose, times one of kDirections columns.
std::vector<float> product(const float* left, int64_t rows, int64_t row_stride, int64_t column_stride,
                           std::span<const float> right) {
  // So many rows of the right side stay in the first-level cache.
  constexpr int64_t kDepth = 64;
  const int64_t depth = std::ssize(right) / kDirections;
  std::vector<float> result(rows * kDirections);
  parallel_for(rows, 64, [&](int64_t first, int64_t last) {
    for (int64_t at = 0; at < depth; at += kDepth) {
      for (int64_t row = first; row < last; ++row) {
        add_combination(left + row * row_stride + at * column_stride, column_stride, &right[at * kDirections],
                        std::min(kDepth, depth - at), kDirections, &result[row * kDirections]);
      }
    }
  });
  return result;
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Gram-Schmidt on the columns. One that adds nothing to those before it becomes zero.
void orthonormalize(std::span<float> matrix) {
  const size_t rows = matrix.size() / kDirections;
  std::vector<std::vector<double>> basis;
  for (int k = 0; k < kDirections; ++k) {
    std::vector<double> column(rows);
    for (size_t row = 0; row < rows; ++row) column[row] = matrix[row * kDirections + k];
    const double before = dot(column, column);
    for (const std::vector<double>& earlier : basis) {
      const double overlap = dot(column, earlier);
      for (size_t row = 0; row < rows; ++row) column[row] -= overlap * earlier[row];
    }
    const double after = dot(column, column);
    const double factor = after > 1e-12 * before ? 1 / std::sqrt(after) : 0;
    for (size_t row = 0; row < rows; ++row)
      matrix[row * kDirections + k] = static_cast<float>(column[row] *= factor);
    basis.push_back(std::move(column));
  }
}

// Each column's share in the main directions of the inputs, found by subspace iteration. Columns count as if
// they had equal `energies`, or a few large ones would take a direction each.
std::vector<float> main_directions(std::span<const float> inputs, std::span<const double> energies) {
  const int64_t columns = std::ssize(energies), rows = std::ssize(inputs) / columns;
  std::vector<float> loadings(columns * kDirections);
  for (size_t i = 0; i < loadings.size(); ++i) {
    const auto size = static_cast<float>(std::sqrt(energies[i / kDirections]));
    loadings[i] = sampling_key(i, 0) % 2 == 0 ? size : -size;
  }
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < loadings.size(); ++i) loadings[i] /= static_cast<float>(energies[i / kDirections]);
    std::vector<float> basis = product(inputs.data(), rows, columns, 1, loadings);
    orthonormalize(basis);
    loadings = product(inputs.data(), columns, 1, columns, basis);
  }
  return loadings;
}

}  // namespace

std::shared_ptr<const Sensitivity> Sensitivity::measure(std::span<const float> inputs, int64_t columns,
                                                        int group) {
  std::vector<double> energies(columns);
  for (int64_t first = 0; first < std::ssize(inputs); first += columns) {
    for (int64_t i = 0; i < columns; ++i) energies[i] += double{inputs[first + i]} * inputs[first + i];
  }
  const double total = std::accumulate(energies.begin(), energies.end(), 0.0);
  if (!(total > 1e-20 && total < 1e30)) return nullptr;
  std::vector<double> sorted = energies;
  std::ranges::nth_element(sorted, sorted.begin() + columns / 2);
  const double typical = std::max(sorted[columns / 2], 1e-6 * total / static_cast<double>(columns));
  for (double& energy : energies) energy += kCommonDoubt * typical;

  auto made = std::make_shared<Sensitivity>();
  made->group_ = group;
  made->loadings_ = main_directions(inputs, energies);
  // From here on the unit is the typical column. Padding matters to nobody.
  std::vector<double> own(round_up(columns, group), 0);
  for (int64_t i = 0; i < columns; ++i) {
    own[i] = energies[i] * (1 + kOwnDoubt) / typical;
    for (float& loading : std::span(made->loadings_).subspan(i * kDirections, kDirections)) {
      loading /= static_cast<float>(std::sqrt(typical));
      own[i] -= double{loading} * loading;
    }
  }
  made->loadings_.resize(own.size() * kDirections);
  made->plan_compensation(own);
  return made;
}

// A drift d costs d . (cost d) if the columns still to come take back what they can. Without any, `cost` is
// the identity, and each column lowers it by the formula of Sherman and Morrison.
void Sensitivity::plan_compensation(std::span<const double> own) {
  std::vector<Direction> cost(kDirections);
  for (int k = 0; k < kDirections; ++k) cost[k][k] = 1;
  // The cost times a column's loadings, and what a unit of error in that column costs.
  const auto weigh = [&](int64_t column) {
    const float* loadings = &loadings_[column * kDirections];
    Direction pull{};
    for (int k = 0; k < kDirections; ++k) {
      for (int j = 0; j < kDirections; ++j) pull[j] += loadings[k] * cost[k][j];
    }
    return std::pair(pull, std::inner_product(pull.begin(), pull.end(), loadings, own[column]));
  };
  importance_.resize(own.size());
  corrections_.resize(loadings_.size());
  for (int64_t first = std::ssize(own) - group_; first >= 0; first -= group_) {
    const int64_t last = std::find(own.begin() + first, own.begin() + first + group_, 0.0) - own.begin();
    for (int64_t i = first; i < last; ++i) importance_[i] = static_cast<float>(weigh(i).second);
    for (int64_t i = first; i < last; ++i) {
      const auto [pull, price] = weigh(i);
      for (int k = 0; k < kDirections; ++k) {
        const double share = pull[k] / price;
        for (int j = 0; j < kDirections; ++j) cost[k][j] -= share * pull[j];
      }
    }
    for (int64_t i = first; i < last; ++i) {
      const Direction pull = weigh(i).first;
      for (int k = 0; k < kDirections; ++k)
        corrections_[first * kDirections + k * group_ + i - first] = static_cast<float>(-pull[k] / own[i]);
    }
  }
}

void Sensitivity::compensate(int64_t first, const Drift& drift, float* weights) const {
  add_combination(drift.data(), 1, &corrections_[first * kDirections], kDirections, group_, weights);
}

void Sensitivity::add_drift(int64_t first, const float* errors, Drift& drift) const {
  add_combination(errors, 1, &loadings_[first * kDirections], group_, kDirections, drift.data());
}

}  // namespace ingot
