#include "runtime/executable.h"

#include <chrono>
#include <numeric>

#include "ir/printer.h"
#include "ir/sizes.h"
#include "runtime/fused_ops.h"
#include "runtime/fusion.h"
#include "runtime/memory_plan.h"
#include "runtime/placement.h"
#include "runtime/relay.h"
#include "runtime/step_cost.h"

namespace ingot {
namespace {

constexpr size_t kKeptPlans = 64;

Shape checked_shape(const Function& function, const Type& type, const SymbolValues& values) {
  std::optional<Shape> shape = shape_at(type, values);
  if (!shape) {
    refuse("{}: these sizes make {} impossible or too large. Use other sizes", function.name,
           to_string(type));
  }
  return *std::move(shape);
}

void check_limits(const Function& function, std::span<const int64_t> numbers) {
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Symbol& symbol = function.symbols[i];
    if (symbol.is_real || (numbers[i] >= symbol.least && numbers[i] <= symbol.bound)) continue;
    const bool is_low = numbers[i] < symbol.least;
    refuse("{} takes at {} {} {}, not {}. Give it {}", function.name, is_low ? "least" : "most",
           is_low ? symbol.least : symbol.bound, symbol.name, numbers[i], is_low ? "more" : "fewer");
  }
}

void check_argument(const Function& function, const Call& call, size_t index, const Tensor& input) {
  const int64_t bytes = input.elements() * kElementBytes;
  const auto* host = std::get_if<Bytes>(&call.arguments[index]);
  if (host != nullptr ? std::ssize(*host) == bytes : std::get<Region>(call.arguments[index]).size >= bytes)
    return;
  refuse("{} was called with input {} of another size. Export the model again", signature(function), index);
}

// The byte of its first input at which the node's result already lies, if it does.
std::optional<int64_t> alias_offset(const Node& node, const std::vector<Tensor>& tensors) {
  if (node.op == op::Reshape::kName || node.op == op::View::kName) return 0;
  if (node.op == op::TakeRows::kName && tensors[node.inputs[0]].shape == tensors[node.outputs[0]].shape)
    return 0;
  const auto slice = match<op::Slice>(&node);
  if (slice && tensors[node.inputs[0]].rows() == 1 && slice->start * kElementBytes % kTensorAlignment == 0) {
    return slice->start * kElementBytes;
  }
  return std::nullopt;
}

thread_local std::chrono::duration<double> planning_time;

}  // namespace

double seconds_spent_planning() { return planning_time.count(); }

Executable::Executable(Instance& instance, Function function, std::optional<PieceLimits> pieces)
    : instance_(instance), function_(std::move(function)), piece_limits_(pieces) {
  if (instance.device() == 0) {
    const std::vector<size_t> devices = instance.placement().devices_of(function_);
    if (std::ranges::any_of(devices, [](size_t device) { return device > 0; })) {
      relay_ = std::make_unique<Relay>(instance, function_, devices);
      return;
    }
  }
  // Fusion trusts the types on record, so it is the nodes from before it that must be right.
  for (const Node& node : function_.nodes) {
    if (node.op != op::AllReduce::kName && !check_node(instance.module(), function_, node))
      open_nodes_.push_back(node);
  }
  const Backend& backend = instance.backend();
  if (backend.supports(op::FusedAttention::kName)) fuse_attention(instance.module(), function_);
  if (backend.supports(op::FusedLinear::kName)) fuse_linears(function_);
  if (backend.supports(op::FusedConvolution::kName)) fuse_convolutions(function_);
}

Executable::~Executable() { finish_quietly(instance_.backend()); }

const std::vector<Tensor>& Executable::run(const Call& call, std::vector<StepProfile>* profile) {
  if (call.symbols.size() != function_.symbols.size() || call.arguments.size() != function_.inputs.size()) {
    refuse("{} is not the function that this task calls. Export the model again", signature(function_));
  }
  if (relay_) return relay_->run(call, profile, variants_);
  unfinished_ = nullptr;
  const Specialization& chosen = stage(call);
  if (chosen.pieces) {
    unfinished_ = chosen.pieces.get();
    unfinished_->start(call.batch);
    resume();
    return chosen.outputs;
  }
  if (profile == nullptr) {
    instance_.backend().run(*chosen.program);
    instance_.check_weights();
    return chosen.outputs;
  }
  const std::vector<KernelTime> times = instance_.backend().profile(*chosen.program);
  for (const KernelTime& time : times) {
    // A step's work is credited to its longest kernel; the others only prepare or finish it.
    const bool longest = std::ranges::none_of(times, [&](const KernelTime& other) {
      return other.step == time.step && other.seconds > time.seconds;
    });
    const StepCost cost = longest ? cost_of(chosen.plan.steps[time.step], call.batch) : StepCost{};
    profile->push_back({time.kernel, time.seconds, cost.bytes, cost.operations});
  }
  return chosen.outputs;
}

bool Executable::resume() {
  if (unfinished_ == nullptr || !unfinished_->run_next()) return false;
  instance_.check_weights();
  variants_.insert(unfinished_->variants.begin(), unfinished_->variants.end());
  return true;
}

// Finds or makes the plan for the call, and queues its inputs.
Executable::Specialization& Executable::stage(const Call& call) {
  Backend& backend = instance_.backend();
  encode(call.batch, batch_words_);
  const Bytes batch = std::as_bytes(std::span(batch_words_));

  const std::pair key(call.symbols, shape_of(call.batch));
  auto found = specializations_.find(key);
  if (found == specializations_.end()) {
    const auto start = std::chrono::steady_clock::now();
    found = specializations_.emplace(key, specialize(call)).first;
    planning_time += std::chrono::steady_clock::now() - start;
  }
  Specialization& chosen = found->second;
  chosen.last_used = ++calls_;

  if (!batch.empty()) backend.write(chosen.plan.batch, batch);
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const Tensor& input = chosen.inputs[i];
    const int64_t bytes = input.elements() * kElementBytes;
    check_argument(function_, call, i, input);
    if (bytes == 0) continue;
    if (const auto* host = std::get_if<Bytes>(&call.arguments[i])) {
      write_input(chosen, i, *host);
    } else if (const Region from = std::get<Region>(call.arguments[i]); from.buffer != input.region.buffer) {
      written_.erase(i);
      backend.copy(from.part(0, bytes), input.region);
    }
  }
  if (specializations_.size() > kKeptPlans) {
    backend.finish();
    const auto age = [](const auto& entry) { return entry.second.last_used; };
    specializations_.erase(std::ranges::min_element(specializations_, {}, age));
    written_.clear();  // a new buffer might take the address of one that this has freed
  }
  return chosen;
}

// Most settings and masks are those of the step before, and on a GPU each transfer takes microseconds.
void Executable::write_input(const Specialization& chosen, size_t index, Bytes bytes) {
  constexpr size_t kLargestKept = 64 << 10;
  const Region to = chosen.inputs[index].region;
  Written& last = written_[index];
  if (last.buffer == to.buffer && as_text(last.bytes) == as_text(bytes)) return;
  last.buffer = nullptr;
  instance_.backend().write(to, bytes);
  // The caller may write to a result, which may be an input that was passed through.
  const auto is_in_place = [&](const Tensor& result) { return result.region.buffer == to.buffer; };
  if (!instance_.backend().is_asynchronous() || bytes.size() > kLargestKept ||
      std::ranges::any_of(chosen.outputs, is_in_place))
    return;
  last.bytes.assign(bytes.begin(), bytes.end());
  last.buffer = to.buffer;
}

void Executable::foresee(const std::vector<int64_t>& symbols, const BatchShape& batch) {
  if (relay_ || !instance_.backend().foresees()) return;
  try {
    instance_.backend().foresee(lay_out(symbols, batch, nullptr).plan);
  } catch (const InputError&) {
    return;  // such a call is refused if it ever comes
  }
}

Executable::Specialization Executable::specialize(const Call& call) {
  Specialization made = lay_out(call.symbols, shape_of(call.batch), &call);
  if (piece_limits_) {
    made.pieces = std::make_unique<Pieces>(instance_.backend(), made.plan, call.batch, *piece_limits_);
    return made;
  }
  made.program = instance_.backend().prepare(made.plan);
  variants_.insert(made.program->variants.begin(), made.program->variants.end());
  return made;
}

Executable::Specialization Executable::lay_out(const std::vector<int64_t>& symbols, const BatchShape& batch,
                                               const Call* call) {
  check_limits(function_, symbols);
  const SymbolValues values = values_of(function_, symbols);
  Specialization made{.sized_nodes = settle_open_nodes(values)};
  std::vector<Tensor> tensors;
  tensors.reserve(function_.values.size());
  for (const Value& value : function_.values) {
    tensors.push_back(value.weight >= 0 ? instance_.weight(value.weight)
                                        : Tensor{.shape = checked_shape(function_, value.type, values),
                                                 .dtype = value.type.dtype});
  }
  // Before any memory is claimed for them.
  for (size_t i = 0; call != nullptr && i < call->arguments.size(); ++i)
    check_argument(function_, *call, i, tensors[function_.inputs[i]]);

  // The nodes that have work to do, and for each value the one whose memory it uses.
  std::vector<const Node*> nodes;
  std::vector<ValueId> homes(tensors.size());
  std::iota(homes.begin(), homes.end(), 0);
  std::vector<int64_t> offsets(tensors.size());
  for (const Node& general : function_.nodes) {
    const auto sized = made.sized_nodes.find(general.outputs.empty() ? kAbsent : general.outputs[0]);
    const Node& node = sized == made.sized_nodes.end() ? general : sized->second;
    if (const auto offset = alias_offset(node, tensors)) {
      homes[node.outputs[0]] = homes[node.inputs[0]];
      offsets[node.outputs[0]] = offsets[node.inputs[0]] + *offset;
    } else if (node.outputs.empty() || tensors[node.outputs[0]].elements() > 0) {
      nodes.push_back(&node);
    }
  }

  place(nodes, homes, tensors, made);
  for (size_t id = 0; id < tensors.size(); ++id) {
    Tensor& tensor = tensors[id];
    if (tensor.elements() == tensors[homes[id]].elements()) continue;
    tensor.region = tensor.region.part(offsets[id], tensor.elements() * kElementBytes);
  }
  Plan& plan = made.plan;
  plan.batch_shape = batch;
  // Room for the longest page tables that this shape of batch can have.
  int64_t words = records_at(batch, kMostStateGroups);
  for (const int64_t keys : plan.batch_shape.key_bounds)
    words += plan.batch_shape.sequences * keys / kPageTokens;
  plan.batch = claim(batch_, words * kElementBytes, made);

  const auto look_up = [&](const std::vector<ValueId>& ids) {
    std::vector<Tensor> found;
    found.reserve(ids.size());
    for (const ValueId id : ids) found.push_back(id == kAbsent ? Tensor{} : tensors[id]);
    return found;
  };
  for (const Node* node : nodes) {
    Step& step = plan.steps.emplace_back(Step{node, look_up(node->inputs), look_up(node->outputs)});
    if (node->state < 0) continue;
    step.state = &instance_.state(node->state);
    step.pages = instance_.pages(node->state);
    const Tensor& first = step.inputs[0] ? step.inputs[0] : step.inputs[1];
    if (first.shape[0] != plan.batch_shape.rows) {
      refuse("{}: {} has {} rows for a batch of {}. Export the model again", function_.name, node->op,
             first.shape[0], plan.batch_shape.rows);
    }
  }
  made.inputs = look_up(function_.inputs);
  plan.results = made.outputs = look_up(function_.outputs);
  return made;
}

// Refuses values at which an open node is wrong. Returns those that have formulas, with numbers for them.
std::map<ValueId, Node> Executable::settle_open_nodes(const SymbolValues& values) const {
  const auto is_on_record = [&](const Type& inferred, ValueId id) {
    return evaluate(inferred.shape, {}) == evaluate(function_.values[id].type.shape, values);
  };
  std::map<ValueId, Node> sized_nodes;
  try {
    for (const Node& open : open_nodes_) {
      Node node = node_at(open, values);
      if (!std::ranges::equal(infer_at(instance_.module(), function_, node, values), node.outputs,
                              is_on_record))
        refuse("{}: its results do not have the types on record", node.op);
      if (!varying_attributes(open).empty()) sized_nodes.emplace(open.outputs[0], std::move(node));
    }
  } catch (const InputError& error) {
    refuse("the model cannot run at these sizes ({}). Give it inputs that PyTorch accepts", error.what());
  }
  return sized_nodes;
}

// Gives every tensor its region.
void Executable::place(const std::vector<const Node*>& nodes, const std::vector<ValueId>& homes,
                       std::vector<Tensor>& tensors, Specialization& made) {
  const auto bytes = [&](ValueId id) { return tensors[id].elements() * kElementBytes; };
  const auto place_alone = [&](ValueId id) {
    if (!tensors[id]) tensors[id].region = claim(ports_[id], bytes(id), made);
  };
  for (const ValueId id : function_.inputs) place_alone(id);
  for (const ValueId id : function_.outputs) place_alone(homes[id]);

  std::vector<Lifetime> lifetimes;
  std::map<ValueId, size_t> lifetime_of;
  for (size_t step = 0; step < nodes.size(); ++step) {
    for (const ValueId id : nodes[step]->inputs) {
      if (id != kAbsent && lifetime_of.contains(homes[id]))
        lifetimes[lifetime_of[homes[id]]].last_step = step;
    }
    for (const ValueId id : nodes[step]->outputs) {
      if (instance_.guarded()) place_alone(id);
      if (tensors[id]) continue;
      lifetime_of[id] = lifetimes.size();
      lifetimes.push_back({bytes(id), step, step});
    }
  }
  const MemoryPlan memory = plan_memory(lifetimes);
  const Region arena = claim(arena_, memory.bytes, made);
  for (const auto& [id, index] : lifetime_of)
    tensors[id].region = arena.part(memory.offsets[index], bytes(id));
  for (size_t id = 0; id < tensors.size(); ++id) {
    tensors[id].region = tensors[homes[id]] ? tensors[homes[id]].region : arena.part(0, 0);
  }
}

Region Executable::claim(Storage& storage, int64_t bytes, Specialization& made) {
  if (!storage.buffer || storage.region.size < bytes || instance_.guarded()) {
    // Doubling bounds what the outgrown buffers of older plans add up to.
    const int64_t roomy =
        instance_.guarded() ? bytes : std::max({bytes, 2 * storage.region.size, kTensorAlignment});
    storage.region = instance_.allocate(roomy, storage.buffer);
  }
  made.buffers.push_back(storage.buffer);
  return instance_.guarded() ? storage.region : storage.region.part(0, bytes);
}

}  // namespace ingot
