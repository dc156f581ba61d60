// Examines the machine. The findings are JSON, which doctor_text.cpp puts into words.
#include "backends/providers.h"
#include "base/notice.h"
#include "cli/commands.h"
#include "cli/render/doctor_text.h"
#include "cli/render/output.h"
#include "conformance/self_check.h"
#include "os/machine.h"

namespace ingot::cli {
namespace {

void examine_gpus(Json& report) {
  Json::Array gpus;
  for (const Provider* provider : gpu_providers()) {
    const std::string error_key = str("{}_error", provider->name);
    std::vector<Candidate> devices;
    try {
      devices = provider->enumerate(*provider, {});
      if (devices.empty()) report.set(error_key, std::string(provider->if_empty));
    } catch (const InputError& error) {
      report.set(error_key, error.what());
    }
    for (const Candidate& device : devices) gpus.push_back(device.examine());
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
                             {"cpu", cpu_candidate(command.device.threads).examine()}};
  examine_gpus(report);
  if (command.full) report.set("table", run_table(command.device, cases));
  print(command.json ? report.dump(2) + '\n' : doctor_text(report));
  if (command.full && !report["table"]["failures"].as_array("failures").empty())
    fail("some cases failed. Use another --device, and report this with the output of --json");
}

}  // namespace ingot::cli
