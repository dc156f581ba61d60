#include "tasks/call/callable.h"

#include <algorithm>

#include "runtime/memory_need.h"
#include "tasks/call/resizing.h"

namespace ingot {
namespace {

// Each holds its own work space.
constexpr size_t kKeptSizes = 4;

[[noreturn]] void refuse_mismatch(const Artifact& artifact) {
  refuse("{}: its functions do not match its signature. Export it again", artifact.file().path().string());
}

std::vector<Port> inputs_and_buffers(const Signature& signature) {
  std::vector<Port> ports = signature.inputs;
  ports.insert(ports.end(), signature.buffers.begin(), signature.buffers.end());
  return ports;
}

void check_indices(const IndexCheck& check, Bytes indices, const SymbolValues& symbols) {
  const int64_t least = check.least.evaluate_whole(symbols), end = check.end.evaluate_whole(symbols);
  for (size_t at = 0; at < indices.size(); at += sizeof(int32_t)) {
    const auto index = load<int32_t>(&indices[at]);
    if (index >= least && index < end) continue;
    if (!check.message.empty()) refuse("{}: {}", check.user, check.message);
    refuse("{} was given the index {}, and takes {} to {}. Check the inputs", check.user, index, least,
           end - 1);
  }
}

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
    if (function == nullptr || function->outputs.size() != results || !function->symbols.empty())
      refuse_mismatch(artifact_);
  };
  const size_t buffers = signature_.buffers.size();
  const size_t wide_outputs = std::ranges::count(signature_.outputs, true, &Port::is_wide);
  expect(Signature::kForward,
         signature_.outputs.size() + buffers + signature_.index_checks.size() + wide_outputs);
  if (buffers > 0) expect(Signature::kReset, buffers);
  for (size_t index = 0; index < buffers; ++index) {
    const Function& reset = *artifact_.module().find(Signature::kReset);
    const Port& buffer = signature_.buffers[index];
    const Type type = graph_type(computed_as(buffer.type), evaluate(buffer.shape, {}));
    if (!reset.inputs.empty() || reset.values[reset.outputs[index]].type != type) refuse_mismatch(artifact_);
  }
  for (const SymbolRange& symbol : signature_.symbols) {
    if (symbol.is_computed) expect(symbol.name, 1);
  }
}

int64_t CallableModel::memory_bytes() const {
  const Module& module = artifact_.module();
  return memory_need(module, {}, *module.find(Signature::kForward), {}).total();
}

CallSession::CallSession(const CallableModel& model, std::unique_ptr<Backend> backend)
    : model_(model),
      backend_(std::move(backend)),
      instance_(*backend_, model.artifact().module(), model.artifact().weights(),
                {.check_weights = [&artifact = model.artifact()] { artifact.check_unchanged(); }}) {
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

std::vector<HostTensor> CallSession::call(std::span<const TensorView> inputs) {
  const Signature& signature = model_.signature();
  const Arguments arguments = stage(inputs);
  Call staged;
  const std::span<const Tensor> results = prepare(Signature::kForward, arguments, staged).run(staged);

  const size_t first_buffer = signature.outputs.size(), first_check = first_buffer + buffers_.size();
  std::vector<std::vector<std::byte>> contents(results.size());
  const Finisher finisher(*backend_);
  for (size_t index = 0; index < results.size(); ++index) {
    if ((index >= first_buffer && index < first_check) || results[index].elements() == 0) continue;
    contents[index].resize(results[index].elements() * kElementBytes);
    backend_->read(results[index].region, contents[index]);
  }
  backend_->finish();
  auto next = contents.begin() + static_cast<ptrdiff_t>(first_check);
  for (const IndexCheck& check : signature.index_checks) check_indices(check, *next++, arguments.symbols);

  std::vector<HostTensor> outputs;
  for (size_t index = 0; index < first_buffer; ++index) {
    const Port& port = signature.outputs[index];
    const Shape shape = port.shape.empty() ? Shape{} : results[index].shape;
    if (shape != evaluate(port.shape, arguments.symbols)) refuse_mismatch(model_.artifact());
    if (port.is_wide && next->size() != contents[index].size()) refuse_mismatch(model_.artifact());
    outputs.push_back({port.type, shape,
                       port.is_wide ? from_words(contents[index], *next++)
                                    : from_computed(port.type, std::move(contents[index]))});
  }
  keep_buffers(results.subspan(first_buffer));
  return outputs;
}

std::vector<StepProfile> CallSession::profile(std::span<const TensorView> inputs) {
  const Arguments arguments = stage(inputs);
  Call staged;
  return prepare(Signature::kForward, arguments, staged).profile(staged);
}

CallSession::Arguments CallSession::stage(std::span<const TensorView> inputs) {
  const Signature& signature = model_.signature();
  Arguments arguments{.symbols = signature.solve(inputs)};
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorView& input = inputs[index];
    const std::string name = "the input " + signature.inputs[index].name;
    check_elements(input, signature.inputs[index].type, name);
    arguments.all.emplace_back(
        bytes_of(input.type) == kElementBytes
            ? input.bytes
            : arguments.converted.emplace_back(to_computed(input.type, input.bytes, name)));
  }
  arguments.all.insert(arguments.all.end(), buffers_.begin(), buffers_.end());
  for (const SymbolRange& symbol : signature.symbols) {
    if (symbol.is_computed) arguments.symbols[symbol.name] = compute_symbol(symbol.name, arguments);
  }
  return arguments;
}

double CallSession::compute_symbol(const std::string& name, const Arguments& arguments) {
  Call staged;
  const Tensor& result = prepare(name, arguments, staged).run(staged)[0];
  if (result.elements() != 1) refuse_mismatch(model_.artifact());
  const float bits = read_floats(*backend_, result)[0];
  const Function& function = *instance_.module().find(name);
  if (function.values[function.outputs[0]].type.dtype == DType::kF32) return bits;
  return std::bit_cast<int32_t>(bits);
}

Executable& CallSession::prepare(const std::string& name, const Arguments& arguments, Call& call) {
  const Signature& signature = model_.signature();
  const Function& stored = *instance_.module().find(name);
  const std::vector<Port> ports = inputs_and_buffers(signature);
  std::vector<Type> types;
  for (const ValueId id : stored.inputs) {
    const auto port = std::ranges::find(ports, stored.values[id].name, &Port::name);
    if (port == ports.end()) refuse_mismatch(model_.artifact());
    types.push_back(graph_type(computed_as(port->type), evaluate(port->shape, arguments.symbols)));
    call.arguments.push_back(arguments.all[port - ports.begin()]);
  }
  const auto kept = std::ranges::find_if(recent_, [&](const Sized& sized) {
    return sized.function == &stored && sized.symbols == arguments.symbols;
  });
  if (kept != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, kept);
    return *kept->executable;
  }

  signature.check(arguments.symbols);
  Function function;
  try {
    function = resized(instance_.module(), stored, types, arguments.symbols);
  } catch (const InputError& error) {
    refuse("the model cannot run at these sizes ({}). Give it inputs that PyTorch accepts", error.what());
  }
  if (recent_.size() == kKeptSizes * instance_.module().functions.size()) recent_.pop_back();
  recent_.push_front(
      {&stored, arguments.symbols, std::make_unique<Executable>(instance_, std::move(function))});
  return *recent_.front().executable;
}

}  // namespace ingot
