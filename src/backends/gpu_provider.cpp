// The devices of any API that implements gpu::Driver.
#include "backends/gpu/shaders/table.h"
#include "backends/gpu_check.h"
#include "backends/gpu_tuner.h"
#include "backends/providers.h"
#include "base/strings.h"

namespace ingot {
namespace {

std::vector<std::string> feature_names(int features) {
  std::vector<std::string> names;
  if ((features & gpu::kSubgroups) != 0) names.emplace_back("subgroups");
  if ((features & gpu::kIntegerDot) != 0) names.emplace_back("integer dot products");
  if ((features & gpu::kMatrixUnits) != 0) names.emplace_back("matrix units");
  if ((features & gpu::kBfloat) != 0) names.emplace_back("bfloat");
  return names;
}

Json finding(const char* state, std::string reason = "") {
  return Json::Object{{"state", state}, {"reason", std::move(reason)}};
}

Json describe_kernels(const gpu::Properties& device, const gpu::Tuning& tuning,
                      const conformance::Verdicts& verdicts, bool checked) {
  Json kernels;
  kernels.set("baseline", !verdicts.baseline_failure.empty() ? finding("rejected", verdicts.baseline_failure)
                                                             : finding(checked ? "passed" : "unchecked"));
  for (const gpu::Shader& shader : gpu::all_shaders()) {
    if (shader.needs == gpu::kBaseline || !shader.exists_on(device.platform)) continue;
    const std::string name(shader.name);
    if (const int missing = shader.needs & ~device.features; missing != 0) {
      kernels.set(name, finding("unavailable", "needs " + join(feature_names(missing), " and ")));
    } else {
      kernels.set(name, finding(tuning.uses(name) ? "unchecked" : "unused"));
    }
  }
  // Those of a specialist are known only once they have run.
  for (const std::string& name : verdicts.passed) kernels.set(name, finding("passed"));
  for (const auto& [name, reason] : verdicts.rejected) kernels.set(name, finding("rejected", reason));
  return kernels;
}

Json examine_gpu(const gpu::Driver& driver, size_t index, const std::string& name,
                 const gpu::Properties& device) {
  constexpr std::array kKinds = {"discrete", "integrated", "virtual", "software"};
  const gpu::Tuning tuning = tuning_in_use(device);
  Json report = Json::Object{{"device", name},
                             {"name", device.name},
                             {"kind", kKinds.at(static_cast<size_t>(device.kind))},
                             {"driver", device.driver},
                             {"identity", device.identity},
                             {"free_memory", device.free_memory},
                             {"largest_binding", device.largest_binding},
                             {"shared_memory", device.shared_memory},
                             {"largest_group", device.largest_group},
                             {"subgroup_size", device.subgroup_size},
                             {"matrix_size", device.matrix_size},
                             {"compute_units", device.compute_units},
                             {"shapes", tuning.to_json()},
                             {"features", Json::list(feature_names(device.features))}};
  // Whoever asks the doctor doubts the saved verdicts.
  const bool checks = when_to_check(device) != CheckWhen::kNever;
  try {
    const auto verdicts =
        verdicts_for(*driver.open(index), checks ? CheckWhen::kAlways : CheckWhen::kNever, tuning);
    report.set("kernels", describe_kernels(device, tuning, verdicts, checks));
  } catch (const std::runtime_error& error) {
    report.set("error", error.what());
  }
  return report;
}

}  // namespace

std::vector<Candidate> gpu_candidates(const Provider& provider, const DeviceRequest& request,
                                      std::shared_ptr<gpu::Driver> (*load_driver)()) {
  const std::shared_ptr<const gpu::Driver> driver = request.driver ? request.driver : load_driver();
  std::vector<Candidate> found;
  for (const gpu::Properties& device : driver->devices()) {
    if (provider.platform != device.platform) break;  // another's driver
    const size_t index = found.size();
    const std::string name = str("{}:{}", provider.name, index);
    const auto open = [=, threads = request.threads] {
      std::unique_ptr<gpu::Device> opened = driver->open(index);
      const gpu::Tuning tuning = tuning_in_use(device);
      const conformance::Verdicts verdicts = verdicts_for(*opened, when_to_check(device), tuning);
      auto backend = make_checked_backend(std::move(opened), name, verdicts, tuning);
      backend->overflow = [threads] { return cpu_candidate(threads).open(); };
      return backend;
    };
    found.push_back({.name = name,
                     .title = device.name,
                     .free_memory = device.free_memory,
                     .is_gpu = !device.is_software(),
                     .has_own_memory = device.kind == gpu::DeviceKind::kDiscrete,
                     .open = open,
                     .examine = [=] { return examine_gpu(*driver, index, name, device); },
                     .tune = [=] { return tune_gpu(*driver->open(index)); }});
  }
  return found;
}

}  // namespace ingot
