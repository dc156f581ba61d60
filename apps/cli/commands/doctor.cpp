// Examines the machine. The findings are JSON, which doctor_text.cpp puts into words.
#include "backends/cpu/machine.h"
#include "backends/gpu/shaders/table.h"
#include "backends/gpu_check.h"
#include "backends/platforms.h"
#include "backends/registry.h"
#include "base/notice.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/render/doctor_text.h"
#include "cli/render/output.h"
#include "os/machine.h"

namespace ingot::cli {
namespace {

using Names = std::vector<std::string>;

Json examine_cpu(int threads) {
  Names kernels;
  for (const cpu::Kernels* usable : cpu::usable_kernels())
    kernels.emplace_back(*usable->variant == '\0' ? "baseline" : usable->variant);
  const OpenedDevice opened = open_measured({"cpu", threads});
  return Json::Object{{"device", opened.backend->description()},
                      {"name", os::processor_name()},
                      {"free_memory", opened.free_memory},
                      {"features", Json::list(cpu::processor_features())},
                      {"kernels", Json::list(kernels)}};
}

Names feature_names(int features) {
  Names names;
  if ((features & gpu::kSubgroups) != 0) names.emplace_back("subgroups");
  if ((features & gpu::kIntegerDot) != 0) names.emplace_back("integer dot products");
  if ((features & gpu::kMatrixUnits) != 0) names.emplace_back("matrix units");
  return names;
}

Json finding(const char* state, std::string reason = "") {
  return Json::Object{{"state", state}, {"reason", std::move(reason)}};
}

Json describe_kernels(const gpu::Properties& device, const conformance::Verdicts& verdicts, bool checked) {
  Json kernels;
  kernels.set("baseline", !verdicts.baseline_failure.empty() ? finding("rejected", verdicts.baseline_failure)
                                                             : finding(checked ? "passed" : "unchecked"));
  for (const gpu::Shader& shader : gpu::all_shaders()) {
    if (shader.needs == gpu::kBaseline || !shader.exists_on(device.platform)) continue;
    const std::string name(shader.name);
    if (const int missing = shader.needs & ~device.features; missing != 0) {
      kernels.set(name, finding("unavailable", "needs " + join(feature_names(missing), " and ")));
    } else if (verdicts.rejected.contains(name)) {
      kernels.set(name, finding("rejected", verdicts.rejected.at(name)));
    } else {
      kernels.set(name, finding(verdicts.passed.contains(name) ? "passed" : "unchecked"));
    }
  }
  return kernels;
}

Json examine_gpu(const gpu::Driver& driver, size_t index, const gpu::Properties& device) {
  constexpr std::array kKinds = {"discrete", "integrated", "virtual", "software"};
  Json report = Json::Object{{"device", str("{}:{}", name_of(device.platform), index)},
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
                             {"features", Json::list(feature_names(device.features))}};
  // Whoever asks the doctor doubts the saved verdicts.
  const bool checks = when_to_check(device) != CheckWhen::kNever;
  try {
    const auto verdicts = verdicts_for(*driver.open(index), checks ? CheckWhen::kAlways : CheckWhen::kNever);
    report.set("kernels", describe_kernels(device, verdicts, checks));
  } catch (const std::runtime_error& error) {
    report.set("error", error.what());
  }
  return report;
}

void examine_gpus(Json& report) {
  Json::Array gpus;
  for (const gpu::Platform platform : present_platforms()) {
    const std::string error_key = str("{}_error", name_of(platform));
    std::shared_ptr<gpu::Driver> driver;
    try {
      driver = load_driver(platform);
    } catch (const InputError& error) {
      report.set(error_key, error.what());
      continue;
    }
    const std::vector<gpu::Properties> devices = driver->devices();
    for (size_t index = 0; index < devices.size(); ++index)
      gpus.push_back(examine_gpu(*driver, index, devices[index]));
    if (!devices.empty()) continue;
    report.set(error_key, platform == gpu::Platform::kMetal
                              ? "Metal lists no device. In a virtual machine, turn on graphics acceleration"
                              : "no device has Vulkan 1.1. Install or update your GPU's driver");
  }
  report.set("gpus", std::move(gpus));
}

std::vector<conformance::Case> matching_cases(const std::string& filter) {
  std::vector<conformance::Case> cases = conformance::all_cases();
  std::erase_if(cases, [&](const auto& test) { return test.name.find(filter) == std::string::npos; });
  if (cases.empty()) refuse("no case has '{}' in its name. Try --filter with an op, such as linear", filter);
  return cases;
}

Json run_table(const DeviceFlags& flags, const std::vector<conformance::Case>& cases) {
  const std::unique_ptr<Backend> backend = open_backend({flags.device, flags.threads});
  notice("Running {} cases on {}.", cases.size(), backend->description());
  int runs = 0;
  Json::Array failures;
  for (const conformance::Case& test : cases) {
    for (const conformance::Result& result : conformance::check(*backend, test)) {
      ++runs;
      if (result.passed()) continue;
      failures.emplace_back(Json::Object{
          {"case", test.name}, {"variants", Json::list(result.variants)}, {"reason", result.failure}});
    }
  }
  return Json::Object{{"device", backend->description()},
                      {"cases", cases.size()},
                      {"runs", runs},
                      {"failures", std::move(failures)}};
}

}  // namespace

void execute(const DoctorCommand& command) {
  const std::vector<conformance::Case> cases = matching_cases(command.filter);
  Json report = Json::Object{{"version", INGOT_VERSION},
                             {"system", os::system_name()},
                             {"cpu", examine_cpu(command.device.threads)}};
  examine_gpus(report);
  if (command.full) report.set("table", run_table(command.device, cases));
  print(command.json ? report.dump(2) + '\n' : doctor_text(report));
  if (command.full && !report["table"]["failures"].as_array("failures").empty())
    fail("some cases failed. Use another --device, and report this with the output of --json");
}

}  // namespace ingot::cli
