#include "runtime/relay.h"

#include "ir/sizes.h"

namespace ingot {
namespace {

// The nodes from `first` up to `last`, with what they take from before and leave for later.
Function cut(const Function& whole, size_t first, size_t last) {
  Function part{whole.name, whole.symbols, whole.values};
  part.nodes.assign(whole.nodes.begin() + static_cast<ptrdiff_t>(first),
                    whole.nodes.begin() + static_cast<ptrdiff_t>(last));
  std::set<ValueId> known, wanted_later(whole.outputs.begin(), whole.outputs.end());
  for (const Node& node : std::span(whole.nodes).subspan(last))
    wanted_later.insert(node.inputs.begin(), node.inputs.end());
  for (const Node& node : part.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kAbsent && whole.values[id].weight < 0 && known.insert(id).second) part.inputs.push_back(id);
    }
    for (const ValueId id : node.outputs) {
      known.insert(id);
      if (wanted_later.contains(id)) part.outputs.push_back(id);
    }
  }
  return part;
}

// Only takes the results in, so that they lie on its device.
Function results_only(const Function& whole) {
  const std::set<ValueId> distinct(whole.outputs.begin(), whole.outputs.end());
  return {whole.name, whole.symbols, whole.values, {distinct.begin(), distinct.end()}, {}, whole.outputs};
}

struct Transfer {
  Backend* backend = nullptr;  // that holds it, if it is a region
  Argument argument;
  std::vector<std::byte> copy;

  Argument for_device(const Backend& taker) {
    const auto* region = std::get_if<Region>(&argument);
    if (region == nullptr || backend == &taker) return argument;
    if (std::ssize(copy) != region->size) {
      copy.resize(region->size);
      const Finisher finisher(*backend);
      backend->read(*region, copy);
      backend->finish();
    }
    return Bytes(copy);
  }
};

}  // namespace

Relay::Relay(Instance& instance, const Function& function, const std::vector<size_t>& devices)
    : instance_(instance), function_{function.name, function.symbols, function.values, function.inputs} {
  for (size_t first = 0, last = 0; first < devices.size(); first = last) {
    while (last < devices.size() && devices[last] == devices[first]) ++last;
    partitions_.emplace_back(instance.part(devices[first]), cut(function, first, last));
  }
  partitions_.emplace_back(instance.part(0), results_only(function));
}

const std::vector<Tensor>& Relay::run(const Call& call, std::vector<StepProfile>* profile,
                                      std::set<std::string>& variants) {
  std::map<ValueId, Transfer> transfers;
  for (size_t index = 0; index < function_.inputs.size(); ++index) {
    const ValueId id = function_.inputs[index];
    Transfer& transfer = transfers[id] = {&instance_.backend(), call.arguments[index]};
    if (auto* region = std::get_if<Region>(&transfer.argument)) {
      const int64_t elements = elements_at(function_.values[id].type, values_of(function_, call.symbols));
      region->size = std::min(elements * kElementBytes, region->size);
    }
  }
  const auto run_partition = [&](Partition& partition) -> const std::vector<Tensor>& {
    Call own{.symbols = call.symbols, .batch = call.batch};
    for (const ValueId id : partition.inputs)
      own.arguments.push_back(transfers.at(id).for_device(partition.backend));
    return partition.executable.run(own, profile);
  };
  for (size_t index = 0; index + 1 < partitions_.size(); ++index) {
    Partition& partition = partitions_[index];
    auto id = partition.outputs.begin();
    for (const Tensor& result : run_partition(partition))
      transfers[*id++] = {&partition.backend, result.region.part(0, result.elements() * kElementBytes)};
    variants.insert(partition.executable.variants().begin(), partition.executable.variants().end());
  }
  return run_partition(partitions_.back());
}

}  // namespace ingot
