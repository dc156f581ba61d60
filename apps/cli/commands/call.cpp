#include <chrono>

#include "base/strings.h"
#include "cli/flags/model_options.h"
#include "cli/flags/overwrite.h"
#include "cli/render/output.h"
#include "cli/render/profile_table.h"
#include "cli/render/safetensors_writer.h"
#include "model/inputs.h"

namespace ingot::cli {
namespace {

// The tensors of a file, in the order in which the model takes them.
class InputFile {
 public:
  InputFile(const Path& path, const Signature& signature) : file_(path) {
    const std::vector<TensorRecord> records = safetensors_records(file_);
    for (const Port& port : signature.inputs) {
      const auto record = std::ranges::find(records, port.name, &TensorRecord::name);
      if (record == records.end()) refuse_names(signature, records);
      const std::optional<ElementType> type = element_type_named(record->type);
      if (!type) {
        refuse("{}: {} is stored as {:.20}. Save it as {}", path.string(), port.name, record->type,
               name_of(port.type));
      }
      tensors_.push_back(
          {*type, record->shape, file_.bytes().subspan(record->offset, record->size.value_or(0))});
    }
    if (records.size() != tensors_.size()) refuse_names(signature, records);
  }

  std::span<const TensorView> tensors() const { return tensors_; }

 private:
  [[noreturn]] void refuse_names(const Signature& signature, const std::vector<TensorRecord>& records) const {
    std::vector<std::string> expected, found;
    for (const Port& port : signature.inputs) expected.push_back(port.name);
    for (const TensorRecord& record : records) found.push_back(record.name);
    refuse("{}: expected the tensors [{}], found [{:.200}]. Save the inputs under those names",
           file_.path().string(), join(expected, ", "), join(found, ", "));
  }

  MappedFile file_;
  std::vector<TensorView> tensors_;
};

// Returns the outputs' types and shapes.
Json call_once(CallSession& session, const Signature& signature, const std::string& input,
               const std::string* output) {
  const InputFile file(input, signature);
  std::vector<HostTensor> results;
  try {
    results = session.call(file.tensors());
  } catch (const InputError& error) {
    refuse("{}: {}", input, error.what());
  }
  NamedTensors named;
  Json report = Json::Object{};
  for (size_t index = 0; index < results.size(); ++index) {
    const HostTensor& result = results[index];
    named[signature.outputs[index].name] = result.view();
    report.set(signature.outputs[index].name,
               Json::Object{{"dtype", name_of(result.type)}, {"shape", Json::list(result.shape)}});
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

void measure(const CallCommand& command, CallSession& session, const InputFile& input, Json& report) {
  if (command.repeat > 0) {
    const double seconds = median_seconds(session, input.tensors(), command.repeat);
    report.set("seconds", seconds);
    if (!command.json) print_line("{:.3f} ms a call, the median of {}", 1000 * seconds, command.repeat);
  }
  if (!command.profile) return;
  std::vector<std::vector<StepProfile>> runs(std::max(command.repeat, 1));
  for (std::vector<StepProfile>& run : runs) run = session.profile(input.tensors());
  const ProfileTable table(runs);
  report.set("profile", table.to_json());
  if (!command.json) table.print("One call");
}

}  // namespace

void execute(const CallCommand& command) {
  const bool only_measures = command.outputs.empty() && (command.repeat > 0 || command.profile);
  if (command.inputs.empty() || (command.outputs.size() != command.inputs.size() && !only_measures))
    refuse("give one --input and one --output for each call");
  for (const std::string& output : command.outputs)
    refuse_to_overwrite("--output", output, command.model, command.inputs);
  const std::unique_ptr<Model> opened =
      open_model(command.model.model, model_options(Use::kCall, command.model, command.device));
  const CallableModel& model = opened->callable();
  CallSession& session = opened->calls();

  Json::Array calls;
  for (size_t index = 0; index < command.inputs.size(); ++index) {
    calls.push_back(call_once(session, model.signature(), command.inputs[index],
                              only_measures ? nullptr : &command.outputs[index]));
  }
  Json report = Json::Object{{"device", session.backend().description()}, {"calls", std::move(calls)}};
  if (command.repeat > 0 || command.profile)
    measure(command, session, InputFile(command.inputs.back(), model.signature()), report);
  if (command.json) print_line("{}", report.dump());
}

}  // namespace ingot::cli
