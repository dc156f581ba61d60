// The host's part of one call: it follows the signature's statements, and calls the module's functions.
#pragma once

#include "artifact/call/signature.h"
#include "runtime/executable.h"

namespace ingot {

// By name. Each is made when it is first called, and keeps its plans from call to call.
class Executables {
 public:
  explicit Executables(Instance& instance);

  struct Entry {
    const Function* function = nullptr;
    std::unique_ptr<Executable> executable;
  };
  const Entry& operator[](const std::string& name);
  Backend& backend() const { return instance_.backend(); }
  // Memory that lasts until it is asked for again under that name.
  Region room(const std::string& name, int64_t bytes);

 private:
  Instance& instance_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::pair<std::shared_ptr<Buffer>, Region>> rooms_;
};

struct Interpreter {
  const Signature& signature;
  Executables& executables;
  // A function's results stay where it left them, which is good until it runs again and replaces them here.
  std::map<std::string, Argument> tensors;
  SymbolValues symbols;
  std::vector<StepProfile>* profile = nullptr;

  const std::vector<Tensor>& call(const std::string& name);

  void operator()(const Statements& statements);
  void operator()(const statement::Run& run);
  void operator()(const statement::Assign& assign);
  void operator()(const statement::Require& require) const;
  void operator()(const statement::Cond& cond);
  void operator()(const statement::While& loop);
  void operator()(const statement::Scan& scan);
};

// Waits for them all at once.
std::vector<std::vector<std::byte>> read_tensors(Backend& backend, std::span<const Tensor> tensors);

}  // namespace ingot
