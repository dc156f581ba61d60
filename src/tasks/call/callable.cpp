#include "tasks/call/callable.h"

#include <algorithm>

#include "ir/sizes.h"
#include "runtime/memory_need.h"
#include "tasks/call/guards.h"

namespace ingot {
namespace {

[[noreturn]] void refuse_mismatch(const Artifact& artifact) {
  refuse("{}: its functions do not match its signature. Export it again", artifact.file().path().string());
}

class Polling {
 public:
  Polling(Backend& backend, std::function<void()> poll) : backend_(backend) {
    backend.between_steps = std::move(poll);
  }
  ~Polling() { backend_.between_steps = nullptr; }
  Polling(const Polling&) = delete;
  Polling& operator=(const Polling&) = delete;

 private:
  Backend& backend_;
};

}  // namespace

bool is_callable(const Artifact& artifact) { return artifact.task()["kind"] == Json(Signature::kKind); }

CallableModel::CallableModel(Path path) : artifact_(std::move(path)) {
  const std::string origin = artifact_.file().path().string();
  if (!is_callable(artifact_)) {
    refuse("{}: was not exported from a torch.export archive. Use `ingot run` or `ingot transcribe`", origin);
  }
  try {
    signature_ = Signature::from_json(artifact_.task());
  } catch (const InputError& error) {
    refuse("{}: its signature is damaged ({}). Export it again", origin, error.what());
  }
  const auto expect = [&](std::string_view name, size_t results) {
    const Function* function = artifact_.module().find(name);
    if (function == nullptr || function->outputs.size() != results) refuse_mismatch(artifact_);
  };
  const size_t buffers = signature_.buffers.size();
  const size_t wide_outputs = std::ranges::count(signature_.outputs, true, &Port::is_wide);
  expect(Signature::kForward,
         signature_.outputs.size() + buffers + signature_.index_checks.size() + wide_outputs);
  if (buffers > 0) expect(Signature::kReset, buffers);
  for (size_t index = 0; index < buffers; ++index) {
    const Function& reset = *artifact_.module().find(Signature::kReset);
    const Type type = graph_type(signature_.buffers[index]);
    if (!reset.inputs.empty() || !reset.symbols.empty() || reset.values[reset.outputs[index]].type != type)
      refuse_mismatch(artifact_);
  }
}

int64_t CallableModel::memory_bytes() const {
  const Module& module = artifact_.module();
  const SymbolValues example = signature_.example_sizes();
  int64_t bytes = 0;
  for (const Weight& weight : module.weights) bytes += weight.bytes();
  // Each function has a work space of its own.
  for (const Function& function : module.functions) {
    if (function.name != Signature::kReset)
      bytes += memory_need({}, {}, function, numbers_of(function, example)).working;
  }
  return bytes;
}

std::vector<TensorView> CallableModel::example_inputs() const {
  std::vector<TensorView> inputs;
  for (const Port& port : signature_.inputs) {
    const std::optional<Bytes> elements = artifact_.asset(Signature::example_asset(port));
    const Shape shape = evaluate(port.shape, signature_.example_sizes());
    if (!elements && element_count(shape) > 0)
      refuse("the model holds no example of its input {}. Give one with --input", port.name);
    inputs.push_back({port.type, shape, elements.value_or(Bytes{})});
  }
  return inputs;
}

CallSession::CallSession(const CallableModel& model, std::unique_ptr<Backend> backend)
    : model_(model),
      backend_(std::move(backend)),
      instance_(*backend_, model.artifact().module(), model.artifact().weights(),
                {.check_weights = [&artifact = model.artifact()](
                                      bool reads_borrowed) { artifact.check_unchanged(reads_borrowed); }}),
      executables_(instance_) {
  for (const Port& buffer : model.signature().buffers) {
    const int64_t bytes = element_count(evaluate(buffer.shape, {})) * kElementBytes;
    buffers_.push_back(instance_.allocate(bytes, owners_.emplace_back()));
  }
  reset();
}

CallSession::~CallSession() { finish_quietly(*backend_); }

void CallSession::reset() {
  if (buffers_.empty()) return;
  Executable initial(instance_, *instance_.module().find(Signature::kReset));
  keep_buffers(initial.run({}));
}

void CallSession::keep_buffers(std::span<const Tensor> contents) {
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const Region& buffer = buffers_[index];
    if (contents[index].elements() * kElementBytes != buffer.size) refuse_mismatch(model_.artifact());
    if (buffer.size > 0) backend_->copy(contents[index].region.part(0, buffer.size), buffer);
  }
}

std::vector<HostTensor> CallSession::call(std::span<const TensorView> inputs, std::function<void()> poll) {
  const Signature& signature = model_.signature();
  Converted converted;
  Interpreter host = begin_call(inputs, converted);
  const Polling polling(*backend_, std::move(poll));
  host(signature.statements);
  const std::span<const Tensor> results = host.call(Signature::kForward);

  // The buffers stay on the device.
  const size_t first_buffer = signature.outputs.size();
  std::vector<Tensor> wanted(results.begin(), results.begin() + std::ssize(signature.outputs));
  std::ranges::copy(results.subspan(first_buffer + buffers_.size()), std::back_inserter(wanted));
  std::vector<std::vector<std::byte>> contents = read_tensors(*backend_, wanted);
  auto next = contents.begin() + std::ssize(signature.outputs);
  for (const IndexCheck& check : signature.index_checks) check_indices(check, *next++, host.symbols);

  std::vector<HostTensor> outputs;
  for (size_t index = 0; index < first_buffer; ++index) {
    const Port& port = signature.outputs[index];
    const Shape shape = evaluate(port.shape, host.symbols);
    if (results[index].shape != evaluate(graph_type(port).shape, host.symbols))
      refuse_mismatch(model_.artifact());
    if (port.is_wide && next->size() != contents[index].size()) refuse_mismatch(model_.artifact());
    outputs.push_back({port.type, shape,
                       port.is_wide ? from_words(contents[index], *next++)
                                    : from_computed(port.type, std::move(contents[index]))});
  }
  if (backend_->between_steps) backend_->between_steps();
  keep_buffers(results.subspan(first_buffer));
  return outputs;
}

std::vector<StepProfile> CallSession::profile(std::span<const TensorView> inputs) {
  std::vector<StepProfile> costs;
  Converted converted;
  Interpreter host = begin_call(inputs, converted);
  host.profile = &costs;
  host(model_.signature().statements);
  host.call(Signature::kForward);
  return costs;
}

Interpreter CallSession::begin_call(std::span<const TensorView> inputs, Converted& converted) {
  const Signature& signature = model_.signature();
  Interpreter host{signature, executables_, {}, solve_symbols(signature, inputs)};
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorView& input = inputs[index];
    const Port& port = signature.inputs[index];
    const std::string name = "the input " + port.name;
    check_elements(input, port.type, name);
    host.tensors[port.name] = bytes_of(input.type) == kElementBytes
                                  ? input.bytes
                                  : converted.emplace_back(to_computed(input.type, input.bytes, name));
  }
  for (size_t index = 0; index < buffers_.size(); ++index)
    host.tensors[signature.buffers[index].name] = buffers_[index];
  return host;
}

}  // namespace ingot
