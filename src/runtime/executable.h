#pragma once

#include <map>
#include <variant>

#include "runtime/instance.h"
#include "runtime/pieces.h"

namespace ingot {

class Relay;

// An input: bytes on the host, or a region on the device, such as an earlier call's result.
using Argument = std::variant<Bytes, Region>;

struct Call {
  std::vector<int64_t> symbols;  // see values_of()
  std::vector<Argument> arguments;
  Batch batch;  // empty for a function without state
};

struct StepProfile {
  std::string kernel;
  double seconds = 0;
  double bytes = 0;       // of weights, state, inputs and results, each counted once
  double operations = 0;  // a multiply-add counts as two
};

// The time that this thread has spent making plans, which on a GPU includes compiling their kernels.
double seconds_spent_planning();

// One function of an instance. It is planned anew for each set of sizes, which takes microseconds a step and
// lets every kernel be chosen for known shapes; recent plans are kept and replayed.
class Executable {
 public:
  // With `pieces`, run() queues only the first piece of a plan, and resume() the next.
  Executable(Instance& instance, Function function, std::optional<PieceLimits> pieces = {});
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Queues the call. The results are valid until the next one, whose arguments they may be.
  // With a `profile`, it waits, and adds the cost of each kernel to that.
  const std::vector<Tensor>& run(const Call& call, std::vector<StepProfile>* profile = nullptr);
  std::vector<StepProfile> profile(const Call& call) {
    std::vector<StepProfile> costs;
    run(call, &costs);
    return costs;
  }

  // Tells the back end of a call with such sizes, and makes room for it.
  void foresee(const std::vector<int64_t>& symbols, const BatchShape& batch);

  // False if nothing was left of the last call.
  bool resume();

  // The optional kernel variants that any call has used.
  const std::set<std::string>& variants() const { return variants_; }

 private:
  // Memory that is replaced by more when it runs short. Plans keep the buffers that they were made for.
  struct Storage {
    std::shared_ptr<Buffer> buffer;
    Region region;
  };
  // What the host last gave an input.
  struct Written {
    const Buffer* buffer = nullptr;
    std::vector<std::byte> bytes;
  };
  struct Specialization {
    std::map<ValueId, Node> sized_nodes;  // those with formulas, by their first result
    Plan plan;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    std::vector<std::shared_ptr<Buffer>> buffers;
    std::unique_ptr<Program> program;
    std::unique_ptr<Pieces> pieces;  // in its place
    uint64_t last_used = 0;
  };

  Specialization& stage(const Call& call);
  void write_input(const Specialization& chosen, size_t index, Bytes bytes);
  Specialization specialize(const Call& call);
  // All but the program. The arguments of `call` are checked, if there is one.
  Specialization lay_out(const std::vector<int64_t>& symbols, const BatchShape& batch, const Call* call);
  std::map<ValueId, Node> settle_open_nodes(const SymbolValues& values) const;
  void place(const std::vector<const Node*>& nodes, const std::vector<ValueId>& homes,
             std::vector<Tensor>& tensors, Specialization& made);
  Region claim(Storage& storage, int64_t bytes, Specialization& made);

  Instance& instance_;
  Function function_;
  std::optional<PieceLimits> piece_limits_;
  Pieces* unfinished_ = nullptr;
  std::vector<Node> open_nodes_;  // whose checks depend on the symbols; a decoder has none
  std::unique_ptr<Relay> relay_;  // does all the work if there are other devices to share it
  Storage arena_;
  Storage batch_;
  std::map<ValueId, Storage> ports_;  // inputs and results, which outlive a call
  std::map<size_t, Written> written_;
  std::map<std::pair<std::vector<int64_t>, BatchShape>, Specialization> specializations_;
  std::vector<int32_t> batch_words_;
  std::set<std::string> variants_;
  uint64_t calls_ = 0;
};

}  // namespace ingot
