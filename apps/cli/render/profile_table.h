#pragma once

#include "model/model.h"

namespace ingot::cli {

double median(std::vector<double> values);

// The kernels of one step, grouped by label, the costliest first.
class ProfileTable {
 public:
  // `runs` are profiles of the same step. Each kernel counts with its median time.
  explicit ProfileTable(const std::vector<std::vector<StepProfile>>& runs);

  void print(std::string_view title) const;
  Json to_json() const;

 private:
  struct Row {
    StepProfile sum;
    int64_t calls = 0;

    void add(const StepProfile& call);
  };

  std::vector<Row> rows_;
  Row total_{{"total"}};
};

}  // namespace ingot::cli
