#include <chrono>

#include <ranges>

#include "base/strings.h"
#include "cli/flags/model_options.h"
#include "cli/flags/overwrite.h"
#include "cli/render/output.h"
#include "cli/render/profile_table.h"
#include "cli/render/safetensors_writer.h"
#include "model/inputs.h"

namespace ingot::cli {
namespace {

// The tensors of one call, in the order in which the model takes them.
struct CallInputs {
  std::string origin;
  std::vector<TensorView> tensors;
  std::vector<std::shared_ptr<const void>> owners;

  void add(const pt2::StoredTensor& tensor) {
    tensors.push_back(tensor.view);
    owners.push_back(tensor.owner);
  }
};

std::string port_names(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return join(names, ", ");
}

// A file with names holds all the inputs, and an .npy file the next one. Takes those that it reads off
// `files`.
CallInputs next_inputs(std::span<const std::string>& files, const std::vector<Port>& ports) {
  CallInputs inputs{files.front()};
  do {
    const std::map<std::string, pt2::StoredTensor> found = pt2::read_tensor_file(files.front());
    const std::string& file = files.front();
    files = files.subspan(1);
    if (found.contains("")) {
      inputs.add(found.at(""));
      continue;
    }
    if (!inputs.tensors.empty()) break;
    // Arrays that numpy.savez was given without names go by their order.
    for (const Port& port : ports) {
      const auto named =
          found.find(found.contains(port.name) ? port.name : str("arr_{}", inputs.tensors.size()));
      if (named != found.end()) inputs.add(named->second);
    }
    if (inputs.tensors.size() == ports.size() && found.size() == ports.size()) return inputs;
    const auto names = std::views::keys(found);
    refuse("{}: expected the tensors [{}], found [{:.200}]. Save the inputs under those names", file,
           port_names(ports), join({names.begin(), names.end()}, ", "));
  } while (inputs.tensors.size() < ports.size() && !files.empty());
  if (inputs.tensors.size() != ports.size())
    refuse("{}: the model takes [{}]. Give one .npy file for each in that order, or one .npz file with all",
           inputs.origin, port_names(ports));
  return inputs;
}

[[noreturn]] void refuse_pairing() { refuse("give one --input and one --output for each call"); }

// Returns the outputs' types and shapes.
Json call_once(CallSession& session, const Signature& signature, const CallInputs& inputs,
               const std::string* output) {
  std::vector<HostTensor> results;
  try {
    results = session.call(inputs.tensors);
  } catch (const InputError& error) {
    refuse("{}: {}", inputs.origin, error.what());
  }
  NamedTensors named;
  Json report = Json::Object{};
  for (size_t index = 0; index < results.size(); ++index) {
    const HostTensor& result = results[index];
    for (const std::string& name : {signature.outputs[index].name, signature.outputs[index].alias}) {
      if (name.empty()) continue;
      named[name] = result.view();
      report.set(name, Json::Object{{"dtype", name_of(result.type)}, {"shape", Json::list(result.shape)}});
    }
  }
  if (output != nullptr) SafetensorsWriter(*output).write_all(named);
  return report;
}

double median_seconds(CallSession& session, std::span<const TensorView> inputs, int repeat) {
  std::vector<double> times;
  for (int run = 0; run < repeat; ++run) {
    const auto start = std::chrono::steady_clock::now();
    session.call(inputs);
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return median(times);
}

void measure(const CallCommand& command, CallSession& session, std::span<const TensorView> inputs,
             Json& report) {
  if (command.repeat > 0) {
    const double seconds = median_seconds(session, inputs, command.repeat);
    report.set("seconds", seconds);
    if (!command.json) print_line("{:.3f} ms a call, the median of {}", 1000 * seconds, command.repeat);
  }
  if (!command.profile) return;
  std::vector<std::vector<StepProfile>> runs(std::max(command.repeat, 1));
  for (std::vector<StepProfile>& run : runs) run = session.profile(inputs);
  const ProfileTable table(runs);
  report.set("profile", table.to_json());
  if (!command.json) table.print("One call");
}

}  // namespace

void execute(const CallCommand& command) {
  const bool only_measures = command.outputs.empty() && (command.repeat > 0 || command.profile);
  if (!only_measures &&
      (command.outputs.empty() || command.outputs.size() > std::max<size_t>(command.inputs.size(), 1)))
    refuse_pairing();
  for (const std::string& output : command.outputs)
    refuse_to_overwrite("--output", output, command.model, command.inputs);
  const std::unique_ptr<Model> opened =
      open_model(command.model.model, model_options(Use::kCall, command.model, command.device));
  const Signature& signature = opened->callable().signature();
  CallSession& session = opened->calls();

  std::vector<CallInputs> given;
  for (std::span files(command.inputs); !files.empty();)
    given.push_back(next_inputs(files, signature.inputs));
  if (given.empty()) given.push_back({"the example", opened->callable().example_inputs()});
  if (!only_measures && given.size() != command.outputs.size()) refuse_pairing();
  Json::Array calls;
  for (const CallInputs& inputs : given)
    calls.push_back(
        call_once(session, signature, inputs, only_measures ? nullptr : &command.outputs[calls.size()]));
  Json report = Json::Object{{"device", session.backend().description()}, {"calls", std::move(calls)}};
  if (command.repeat > 0 || command.profile) measure(command, session, given.back().tensors, report);
  if (command.json) print_line("{}", report.dump());
}

}  // namespace ingot::cli
