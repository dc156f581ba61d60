#include "runtime/instance.h"

#include <future>

#include "base/notice.h"
#include "base/strings.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/state_groups.h"
#include "runtime/placement.h"
#include "runtime/split/split_backend.h"
#include "runtime/split/tensor_split.h"

namespace ingot {
namespace {

constexpr int64_t kGuardBytes = 4 * kTensorAlignment;
constexpr std::byte kPoison{0xff};  // NaN as f32 and as f16, and -1 as an integer

// What a decoder needs of a group at most. Nothing if that has no window, or if its steps may be of any size.
std::optional<int64_t> pages_for_windows(const Module& module, const InstanceOptions& options, int group) {
  const int64_t window = widest_window(module, group);
  if (window == 0 || options.step_rows == 0) return std::nullopt;
  return options.slots * window_pages(window) + ceil_div(options.step_rows, kPageTokens);
}

std::shared_ptr<const TensorSplit> split_for(const Backend& backend, const Module& module) {
  const auto* several = dynamic_cast<const SplitBackend*>(&backend);
  return several != nullptr ? std::make_shared<TensorSplit>(module, several->ways()) : nullptr;
}

// For each weight.
std::vector<MatrixReaders> readers_of_weights(const Module& module) {
  std::vector<MatrixReaders> readers(module.weights.size());
  for (const Function& function : module.functions) {
    const Uses uses(function);
    for (const Node& node : function.nodes) {
      const bool convolves = match<op::Linear>(&node) && match<op::Patches>(uses.producer(node.inputs[0]));
      for (const ValueId id : node.inputs) {
        if (id == kAbsent || function.values[id].weight < 0) continue;
        readers[function.values[id].weight].insert(convolves ? op::Patches::kName
                                                             : std::string_view(node.op));
      }
    }
  }
  return readers;
}

}  // namespace

std::vector<int64_t> group_pages(const Module& module, const InstanceOptions& options) {
  std::vector<int64_t> pages = options.pages;
  for (const int group : decoder_groups(module)) {
    if (pages.empty() || group != std::ssize(pages)) continue;
    pages.push_back(std::min(pages[0], pages_for_windows(module, options, group).value_or(pages[0])));
  }
  return pages;
}

std::vector<State> states_for(const Module& module, const InstanceOptions& options) {
  std::vector<State> states = module.states;
  if (!options.int8_pages) return states;
  const std::vector<int> groups = decoder_groups(module);
  for (State& state : states) {
    if (std::ranges::count(groups, state.group) == 0 || !state.is_paged()) continue;
    for (const int size : {state.head_size, state.value_head_size()}) {
      if (size % 8 == 0) continue;
      refuse("an int8 cache needs heads of a multiple of 8, and this model's are {}. Leave --int8-cache out",
             size);
    }
    state.encoding = Encoding::kInt8;
  }
  return states;
}

std::vector<int64_t> state_bytes(const Module& module, const InstanceOptions& options) {
  const std::vector<int64_t> pages = group_pages(module, options);
  std::vector<int64_t> bytes;
  for (const State& state : states_for(module, options)) {
    if (state.group >= std::ssize(pages)) refuse("the state {} belongs to no group of this task", state.name);
    bytes.push_back(pages[state.group] * state.page_bytes() + options.slots * state.slot_bytes());
  }
  return bytes;
}

Instance::Instance(Backend& backend, const Module& module, std::span<const Bytes> weights,
                   const InstanceOptions& options)
    : Instance(backend, split_for(backend, module), module, weights, options) {}

Instance::Instance(Backend& backend, const std::shared_ptr<const TensorSplit>& split, const Module& whole,
                   std::span<const Bytes> weights, const InstanceOptions& options)
    : Instance(std::make_shared<Placement>(backend, split ? split->module : whole,
                                           state_bytes(whole, options), options.working_bytes),
               0, split, whole, weights, options) {
  if (split_) {
    const int64_t all = std::max<int64_t>(bytes_of_weights(whole), 1);
    notice("Each device holds {}% of the weights.", (100 * bytes_of_weights(module_) + all / 2) / all);
  }
  if (placement_->devices() > 1) notice("Sharing the model: {}", description());
  for (size_t device = 1; device < placement_->devices(); ++device) {
    InstanceOptions own = options;
    // The processor computes on the mapped pages.
    if (!placement_->backend(device).is_asynchronous()) own.after_loading = nullptr;
    parts_.emplace_back(new Instance(placement_, device, nullptr, whole, weights, own));
  }
}

Instance::Instance(std::shared_ptr<const Placement> placement, size_t device,
                   std::shared_ptr<const TensorSplit> split, const Module& whole,
                   std::span<const Bytes> weights, const InstanceOptions& options)
    : split_(std::move(split)),
      placement_(std::move(placement)),
      device_(device),
      backend_(placement_->backend(device)),
      module_(split_ ? split_->module : whole),
      states_(states_for(module_, options)),
      guarded_(options.guarded),
      check_weights_(options.check_weights) {
  const Module& module = module_;
  try {
    const std::vector<int64_t> pages = group_pages(module, options);
    for (int group = 0; group < std::ssize(pages); ++group) {
      const bool has_slots = std::ranges::any_of(
          module.states, [&](const State& state) { return state.group == group && !state.is_paged(); });
      pools_.emplace_back(pages[group], has_slots ? options.slots : 0,
                          pages_for_windows(module, options, group).value_or(0));
    }
    for (const int64_t bytes : state_bytes(module, options)) {
      const bool is_here = placement_->device_of_state(pages_.size()) == device_;
      pages_.push_back(is_here ? allocate_state(states_[pages_.size()], bytes, options.least_page_buffers)
                               : StateMemory{});
    }
    load_weights(whole, weights, options);
    backend_.finish();
    if (check_weights_) check_weights_(true);
  } catch (...) {
    finish_quietly(backend_);
    throw;
  }
}

Instance::~Instance() { finish_quietly(backend_); }

std::string Instance::description() const { return placement_->description(); }

void Instance::check_weights() const {
  if (check_weights_) check_weights_(!backend_.is_asynchronous());
}

void Instance::load_weights(const Module& whole, std::span<const Bytes> weights,
                            const InstanceOptions& options) {
  int64_t dense_bytes = 0, all_bytes = 0;
  for (size_t index = 0; index < module_.weights.size(); ++index) {
    if (!placement_->holds_weight(device_, index)) continue;
    const Weight& weight = module_.weights[index];
    all_bytes += round_up(weight.bytes(), kTensorAlignment);
    if (!weight.packing) dense_bytes += round_up(weight.bytes(), kTensorAlignment);
  }
  const std::vector<MatrixReaders> readers = readers_of_weights(module_);
  backend_.expect_allocations(all_bytes);
  const Region dense = allocate(dense_bytes, buffers_.emplace_back());
  // Dropping pages takes a quarter as long as loading them, so it goes on alongside.
  constexpr int64_t kTellAfterBytes = 64 << 20;
  std::future<void> telling;
  size_t told = 0;
  int64_t offset = 0, untold_bytes = 0;
  for (size_t index = 0; index < module_.weights.size(); ++index) {
    const Weight& weight = module_.weights[index];
    // A matrix may come without bytes, for a back end that knows where to find them.
    INGOT_ASSERT(std::ssize(weights[index]) == whole.weights[index].bytes() ||
                 (weight.packing &&
                  (weights[index].empty() || whole.weights[index].packing->layout == Layout::kBorrowed)));
    Tensor& tensor = weights_.emplace_back(Tensor{.shape = weight.shape, .dtype = weight.dtype});
    const bool is_here = placement_->holds_weight(device_, index);
    const Cut* cut = split_ && split_->cuts[index].kind != Cut::Kind::kWhole ? &split_->cuts[index] : nullptr;
    auto* several = dynamic_cast<SplitBackend*>(&backend_);
    if (is_here && weight.packing) {
      matrices_.push_back(
          cut != nullptr ? several->load_shares(whole.weights[index], weights[index], *cut, readers[index])
                         : backend_.load_matrix({*weight.packing, weights[index].data()}, readers[index]));
      tensor.matrix = matrices_.back().get();
    } else if (is_here) {
      tensor.region = dense.part(offset, weight.bytes());
      cut != nullptr ? several->write_shares(tensor.region, whole.weights[index], weights[index], *cut)
                     : backend_.write(tensor.region, weights[index]);
      offset += round_up(weight.bytes(), kTensorAlignment);
    }
    untold_bytes += weight.bytes();
    if (!options.after_loading || (untold_bytes < kTellAfterBytes && index + 1 < weights.size())) continue;
    if (telling.valid()) telling.get();
    telling = std::async(std::launch::async, [&options, loaded = weights.subspan(told, index + 1 - told)] {
      std::ranges::for_each(loaded, options.after_loading);
    });
    told = index + 1;
    untold_bytes = 0;
  }
}

StateMemory Instance::allocate_state(const State& state, int64_t bytes, int least_buffers) {
  const int64_t binding = backend_.largest_binding();
  const int64_t pages = state.is_paged() ? bytes / state.page_bytes() : 0;
  StateMemory memory{.buffer_pages = pages};
  if (pages > 0 && binding < INT64_MAX)
    memory.buffer_pages = std::min(ceil_div(pages, least_buffers), binding / state.page_bytes());
  if (pages > 0 ? pages > memory.buffer_pages * kMostPageBuffers : bytes > binding) {
    refuse(
        "{} can bind {} at most, and one layer's state needs {} in one piece. Use a smaller context or "
        "batch, or the CPU",
        backend_.description(), human_bytes(binding),
        human_bytes(pages > 0 ? ceil_div(pages, kMostPageBuffers) * state.page_bytes() : bytes));
  }
  const int64_t buffer_bytes = pages > 0 ? memory.buffer_pages * state.page_bytes() : bytes;
  for (int64_t left = bytes; left > 0 || memory.buffers.empty(); left -= buffer_bytes)
    memory.buffers.push_back(allocate(std::min(left, buffer_bytes), buffers_.emplace_back()));
  return memory;
}

void Instance::copy_state(int group, int64_t (State::*unit)() const, int64_t from, int64_t to) {
  for (size_t index = 0; index < pages_.size(); ++index) {
    const int64_t bytes = (states_[index].*unit)();
    if (states_[index].group != group || bytes == 0 || pages_[index].buffers.empty()) continue;
    const auto place = [&memory = pages_[index], bytes](int64_t number) {
      const int64_t buffer = memory.buffers.size() > 1 ? number / memory.buffer_pages : 0;
      return memory.buffers[buffer].part((number - buffer * memory.buffer_pages) * bytes, bytes);
    };
    backend_.copy(place(from), place(to));
  }
  for (const auto& other : parts_) other->copy_state(group, unit, from, to);
}

Region Instance::allocate(int64_t bytes, std::shared_ptr<Buffer>& owner) {
  if (!guarded_) {
    owner = backend_.allocate(bytes);
    return {owner.get(), 0, bytes};
  }
  const int64_t total = bytes + 2 * kGuardBytes;
  owner = backend_.allocate(total);
  const Region whole{owner.get(), 0, total};
  backend_.write(whole, std::vector(total, kPoison));
  guards_.emplace_back(owner, whole.part(0, kGuardBytes));
  guards_.emplace_back(owner, whole.part(kGuardBytes + bytes, kGuardBytes));
  // The region takes in the guard after it, or a GPU would discard stray writes rather than show them.
  return whole.part(kGuardBytes, bytes + kGuardBytes);
}

bool Instance::guards_intact() {
  std::vector<std::byte> found(guards_.size() * kGuardBytes);
  for (size_t i = 0; i < guards_.size(); ++i) {
    backend_.read(guards_[i].second, std::span(found).subspan(i * kGuardBytes, kGuardBytes));
  }
  backend_.finish();
  return std::ranges::all_of(found, [](std::byte value) { return value == kPoison; }) &&
         std::ranges::all_of(parts_, &Instance::guards_intact);
}

std::vector<float> read_floats(Backend& backend, const Tensor& tensor) {
  std::vector<float> values(tensor.elements());
  backend.read(tensor.region, std::as_writable_bytes(std::span(values)));
  backend.finish();
  return values;
}

void finish_quietly(Backend& backend) noexcept {
  try {
    backend.finish();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace ingot
