#include "runtime/instance.h"

#include <future>

#include "base/notice.h"
#include "base/strings.h"
#include "runtime/placement.h"

namespace ingot {
namespace {

constexpr int64_t kGuardBytes = 4 * kTensorAlignment;
constexpr std::byte kPoison{0xff};  // NaN as f32 and as f16, and -1 as an integer

}  // namespace

std::vector<State> states_for(const Module& module, const InstanceOptions& options) {
  std::vector<State> states = module.states;
  for (State& state : states) {
    if (!options.int8_pages || state.group != 0 || !state.is_paged()) continue;
    if (state.head_size % 8 != 0) {
      refuse("an int8 cache needs heads of a multiple of 8, and this model's are {}. Leave --int8-cache out",
             state.head_size);
    }
    state.encoding = Encoding::kInt8;
  }
  return states;
}

std::vector<int64_t> state_bytes(const Module& module, const InstanceOptions& options) {
  std::vector<int64_t> bytes;
  for (const State& state : states_for(module, options)) {
    if (state.group >= std::ssize(options.pages))
      refuse("the state {} belongs to no group of this task", state.name);
    bytes.push_back(options.pages[state.group] * state.page_bytes() + options.slots * state.slot_bytes());
  }
  return bytes;
}

Instance::Instance(Backend& backend, const Module& module, std::span<const Bytes> weights,
                   const InstanceOptions& options)
    : Instance(
          std::make_shared<Placement>(backend, module, state_bytes(module, options), options.working_bytes),
          0, module, weights, options) {
  if (placement_->devices() > 1) notice("Sharing the model: {}", description());
  for (size_t device = 1; device < placement_->devices(); ++device) {
    InstanceOptions own = options;
    // The processor computes on the mapped pages.
    if (!placement_->backend(device).is_asynchronous()) own.after_loading = nullptr;
    parts_.emplace_back(new Instance(placement_, device, module, weights, own));
  }
}

Instance::Instance(std::shared_ptr<const Placement> placement, size_t device, const Module& module,
                   std::span<const Bytes> weights, const InstanceOptions& options)
    : placement_(std::move(placement)),
      device_(device),
      backend_(placement_->backend(device)),
      module_(module),
      states_(states_for(module, options)),
      guarded_(options.guarded),
      check_weights_(options.check_weights) {
  try {
    for (int group = 0; group < std::ssize(options.pages); ++group) {
      const bool has_slots = std::ranges::any_of(
          module.states, [&](const State& state) { return state.group == group && !state.is_paged(); });
      pools_.emplace_back(options.pages[group], has_slots ? options.slots : 0);
    }
    for (const int64_t bytes : state_bytes(module, options)) {
      const bool is_here = placement_->device_of_state(pages_.size()) == device_;
      if (is_here && bytes > backend_.largest_binding()) {
        refuse(
            "{} can bind {} at most, and one layer's state needs {}. Use a smaller context or batch, or the "
            "CPU",
            backend_.description(), human_bytes(backend_.largest_binding()), human_bytes(bytes));
      }
      pages_.push_back(is_here ? allocate(bytes, buffers_.emplace_back()) : Region{});
    }
    load_weights(weights, options);
    backend_.finish();
    check_weights();
  } catch (...) {
    finish_quietly(backend_);
    throw;
  }
}

Instance::~Instance() { finish_quietly(backend_); }

std::string Instance::description() const { return placement_->description(); }

void Instance::check_weights() const {
  if (check_weights_) check_weights_();
}

void Instance::load_weights(std::span<const Bytes> weights, const InstanceOptions& options) {
  int64_t dense_bytes = 0, all_bytes = 0;
  for (size_t index = 0; index < module_.weights.size(); ++index) {
    if (!placement_->holds_weight(device_, index)) continue;
    const Weight& weight = module_.weights[index];
    all_bytes += round_up(weight.bytes(), kTensorAlignment);
    if (!weight.packing) dense_bytes += round_up(weight.bytes(), kTensorAlignment);
  }
  backend_.expect_allocations(all_bytes);
  const Region dense = allocate(dense_bytes, buffers_.emplace_back());
  // Dropping pages takes a quarter as long as loading them, so it goes on alongside.
  constexpr int64_t kTellAfterBytes = 64 << 20;
  std::future<void> telling;
  size_t told = 0;
  int64_t offset = 0, untold_bytes = 0;
  for (size_t index = 0; index < module_.weights.size(); ++index) {
    const Weight& weight = module_.weights[index];
    INGOT_ASSERT(std::ssize(weights[index]) == weight.bytes());
    Tensor& tensor = weights_.emplace_back(Tensor{.shape = weight.shape, .dtype = weight.dtype});
    const bool is_here = placement_->holds_weight(device_, index);
    if (is_here && weight.packing) {
      tensor.matrix =
          matrices_.emplace_back(backend_.load_matrix({*weight.packing, weights[index].data()})).get();
    } else if (is_here) {
      tensor.region = dense.part(offset, weight.bytes());
      backend_.write(tensor.region, weights[index]);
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

void Instance::copy_state(int group, int64_t (State::*unit)() const, int64_t from, int64_t to) {
  for (size_t index = 0; index < pages_.size(); ++index) {
    const int64_t bytes = (states_[index].*unit)();
    if (states_[index].group != group || bytes == 0 || pages_[index].buffer == nullptr) continue;
    backend_.copy(pages_[index].part(from * bytes, bytes), pages_[index].part(to * bytes, bytes));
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
