#include "conformance/self_check.h"

#include "conformance/builder.h"

namespace ingot::conformance {
namespace {

// A kernel that is wrong one time in ten gets through about once in a thousand checks.
constexpr int kRepeats = 64;

// A case of the table, cut to its first calls: later ones mostly need further pipelines.
struct Excerpt {
  std::string_view name;
  size_t calls;
};

// Those that take longest to build come first.
constexpr Excerpt kExcerpts[] = {
    {"attention/prefill/f16/3x3x64", 2},
    {"linear/int4_32/panels/33x576x66/rms_huge", 1},
    {"attention/decode/f16/3x3x64", 4},
    {"linear/int4_32/panels/33x640x66/rms_huge", 1},
    {"linear/int4_32/panels/1x576x384/rms", 1},
    {"mixture/plain/bf16", 1},
    {"gated_delta/odd", 1},
    {"gated_delta/128", 1},
    {"chain/gated/int4_32", 1},
    {"linear/bf16/panels/1x576x66/residual_huge", 1},
    {"linear/bf16/huge_weights", 1},
    {"sample/all_filters/256", 2},
    {"score/250", 1},
    {"pool_tail/250", 1},
    {"adjust/250", 1},
    {"relative_attention/clamped", 2},
    {"embed/int4_32/panels", 2},
};

class Judge {
 public:
  Judge(Backend& backend, std::string name, const Trial& trial)
      : backend_(backend), name_(std::move(name)), trial_(trial) {}

  Verdicts decide() {
    for (;;) {
      const Result result = run();
      const std::string reason = str("in {}, {}", name_, result.failure);
      if (result.variants.empty()) {
        if (!result.passed()) verdicts_.baseline_failure = reason;
        return verdicts_;
      }
      for (const std::string& variant : result.passed() ? result.variants : culprits(result)) {
        backend_.rejected_variants.insert(variant);
        verdicts_.merge(result.passed() ? Verdicts{.passed = {variant}}
                                        : Verdicts{.rejected = {{variant, reason}}});
      }
    }
  }

 private:
  Result run() {
    const std::set<std::string> before = backend_.rejected_variants;
    Result result = trial_.run(backend_, kRepeats);
    if (result.interrupted) fail("{}", result.failure);
    for (const std::string& variant : backend_.rejected_variants) {
      if (!before.contains(variant)) verdicts_.merge({.rejected = {{variant, "the driver cannot build it"}}});
    }
    return result;
  }

  // Variants that ran together are not all to blame if the run passes without some of them.
  std::set<std::string> culprits(const Result& failed) {
    std::set<std::string> suspects = failed.variants;
    if (suspects.size() == 1) return suspects;
    for (const std::string& variant : failed.variants) {
      backend_.rejected_variants.insert(variant);
      const Result without = run();
      backend_.rejected_variants.erase(variant);
      if (!without.passed()) continue;
      for (const std::string& innocent : without.variants) suspects.erase(innocent);
      break;
    }
    return suspects;
  }

  Backend& backend_;
  std::string name_;
  const Trial& trial_;
  Verdicts verdicts_;
};

}  // namespace

void Verdicts::merge(const Verdicts& other) {
  passed.insert(other.passed.begin(), other.passed.end());
  rejected.insert(other.rejected.begin(), other.rejected.end());
  for (const auto& [variant, reason] : rejected) passed.erase(variant);
  if (baseline_failure.empty()) baseline_failure = other.baseline_failure;
}

Json Verdicts::to_json() const {
  return Json::Object{{"passed", Json::list(passed)},
                      {"rejected", Json::Object(rejected.begin(), rejected.end())},
                      {"baseline_failure", baseline_failure}};
}

Verdicts Verdicts::from_json(const Json& json) {
  constexpr std::string_view kWhat = "a verdict";
  Verdicts verdicts{.baseline_failure = json["baseline_failure"].as_string(kWhat)};
  for (const Json& variant : json["passed"].as_array(kWhat)) verdicts.passed.insert(variant.as_string(kWhat));
  for (const auto& [variant, reason] : json["rejected"].as_object(kWhat))
    verdicts.rejected[variant] = reason.as_string(kWhat);
  return verdicts;
}

std::vector<Case> self_check_cases() {
  std::vector<Case> cases;
  for (const Excerpt& excerpt : kExcerpts) {
    const Case& whole = case_named(excerpt.name);
    cases.push_back({whole.name, [&whole, &excerpt](Builder& b) {
                       whole.build(b);
                       b.scenario.calls.resize(excerpt.calls);
                       b.scenario.regrouped_calls.clear();
                     }});
  }
  return cases;
}

Verdicts judge(Backend& backend, const std::string& name, const Trial& trial) {
  return Judge(backend, name, trial).decide();
}

}  // namespace ingot::conformance
