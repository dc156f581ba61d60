// The few cases that a device must pass before it is trusted, and what follows from their results.
#pragma once

#include <map>

#include "base/json.h"
#include "conformance/conformance.h"

namespace ingot::conformance {

struct Verdicts {
  std::set<std::string> passed;                 // variants
  std::map<std::string, std::string> rejected;  // variants, each with the reason
  std::string baseline_failure;                 // if there is one, the device must not be used

  // A variant that either rejects is rejected.
  void merge(const Verdicts& other);
  Json to_json() const;
  static Verdicts from_json(const Json& json);
};

// Small, and between them they reach every variant of the GPU back end.
std::vector<Case> self_check_cases();

// Runs the case many times with each variant that applies, and with the baseline. It throws if the device
// fails, since that says nothing about the kernels. It leaves the back end's rejected variants changed.
Verdicts judge(Backend& backend, const std::string& name, const Trial& trial);

}  // namespace ingot::conformance
