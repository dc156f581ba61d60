// One table of op cases, which checks every kernel variant of any back end against the reference.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "runtime/backend.h"

namespace ingot::conformance {

class Builder;

// A tiny graph and some calls to it. The name seeds its numbers.
struct Case {
  std::string name;  // "linear/int4_32/panels/9x576x66/rms_gated"
  std::function<void(Builder&)> build;
};

const std::vector<Case>& all_cases();
// It must be in the table.
const Case& case_named(std::string_view name);

// One run of a case.
struct Result {
  std::set<std::string> variants;  // empty if only baseline kernels ran
  double error = 0;                // relative, of the worst row
  double tolerance = 0;
  std::string failure;       // what went wrong; empty if the run passed
  bool interrupted = false;  // by an error, rather than ended with a wrong result

  bool passed() const { return failure.empty(); }
};

// A case that is built, with the reference's results.
class Trial {
 public:
  explicit Trial(const Case& test);

  // With the kernels that the back end prefers. Each of the repeats must be right.
  Result run(Backend& backend, int repeats = 1) const;

 private:
  struct Prepared;
  std::shared_ptr<const Prepared> prepared_;
};

// Runs the case with the kernels that the back end prefers, then again without the variants just used, until
// only baseline kernels are left. The back end's rejected variants are respected, and end up as they were.
std::vector<Result> check(Backend& backend, const Case& test);

}  // namespace ingot::conformance
