// Runs a file that was exported from PyTorch on tensors.
#pragma once

#include "artifact/artifact.h"
#include "tasks/call/interpreter.h"

namespace ingot {

bool is_callable(const Artifact& artifact);

// The file. It is immutable, so sessions on any threads may share it.
class CallableModel {
 public:
  // Refuses a file of another task.
  explicit CallableModel(Path path);

  const Artifact& artifact() const { return artifact_; }
  const Signature& signature() const { return signature_; }
  // At the sizes of the example that it was exported with.
  int64_t memory_bytes() const;
  // The inputs of that example. Refuses a file without them.
  std::vector<TensorView> example_inputs() const;

 private:
  Artifact artifact_;
  Signature signature_;
};

// A model on a device, with the buffers that its calls change. One thread uses it at a time, and the model
// outlives it.
class CallSession {
 public:
  CallSession(const CallableModel& model, std::unique_ptr<Backend> backend);
  ~CallSession();
  CallSession(const CallSession&) = delete;
  CallSession& operator=(const CallSession&) = delete;

  Backend& backend() const { return *backend_; }

  // Inputs and outputs are in the signature's order. An input may be wider or narrower than the signature
  // says, such as I32 for I64. A call that is refused leaves the buffers as they were. `poll` can stop it
  // by throwing: it is called between the CPU's kernels, and otherwise between functions and iterations.
  std::vector<HostTensor> call(std::span<const TensorView> inputs, std::function<void()> poll = {});
  // Gives the buffers the contents that they were exported with.
  void reset();
  // The cost of each kernel of such a call. It changes no buffer.
  std::vector<StepProfile> profile(std::span<const TensorView> inputs);

 private:
  using Converted = std::vector<std::vector<std::byte>>;

  // Those inputs that a graph cannot take as they are go into `converted`.
  Interpreter begin_call(std::span<const TensorView> inputs, Converted& converted);
  void keep_buffers(std::span<const Tensor> contents);

  const CallableModel& model_;
  std::unique_ptr<Backend> backend_;
  Instance instance_;
  std::vector<std::shared_ptr<Buffer>> owners_;
  std::vector<Region> buffers_;
  Executables executables_;
};

}  // namespace ingot
