#include "backends/gpu/metal/metal.h"

#include "backends/gpu/metal/archive.h"
#include "backends/gpu/metal/queue.h"

namespace ingot::gpu::metal {
namespace {

struct MetalRecording : Recording {
  std::vector<Command> commands;
};

class MetalDevice : public Device {
 public:
  explicit MetalDevice(Adapter adapter)
      : adapter_(std::move(adapter)), queue_(adapter_), archive_(Archive::open(adapter_)) {}

  const Properties& properties() const override { return adapter_.properties; }

  // A discrete card would fetch a shared buffer over the bus each time that it is read.
  std::unique_ptr<Buffer> allocate(int64_t bytes) override {
    return queue_.resident(
        new_buffer(adapter_, bytes, adapter_.has_unified_memory ? kStorageShared : kStoragePrivate));
  }

  // Metal takes whole pages. A file's large sections start on one; the small ones cost little to copy.
  std::unique_ptr<Buffer> map(Bytes bytes) override {
    const int64_t length = round_up(std::ssize(bytes), adapter_.page_size);
    if (!adapter_.has_unified_memory || reinterpret_cast<uintptr_t>(bytes.data()) % adapter_.page_size != 0)
      return nullptr;
    const Pool pool;
    Owned buffer(api().new_buffer_over(adapter_.device.get(), const_cast<std::byte*>(bytes.data()), length,
                                       kStorageShared | adapter_.tracking(), nullptr));
    return buffer ? queue_.resident(std::make_unique<MetalBuffer>(std::move(buffer))) : nullptr;
  }

  void expect_allocations(int64_t /*bytes*/) override {}

  std::unique_ptr<Pipeline> build(const Shader& shader, std::span<const uint32_t> constants,
                                  size_t /*bindings*/) override {
    return build_pipeline(adapter_.device.get(), shader, constants, archive_.get());
  }

  std::unique_ptr<Recording> record(std::span<const Dispatch> dispatches) override {
    auto recording = std::make_unique<MetalRecording>();
    for (const Dispatch& dispatch : dispatches) recording->commands.emplace_back(dispatch);
    return recording;
  }
  void play(const Recording& recording) override {
    queue_.play(static_cast<const MetalRecording&>(recording).commands);
  }

  std::vector<double> time(std::span<const Dispatch> dispatches) override {
    std::vector<double> seconds;
    for (const Dispatch& dispatch : dispatches) seconds.push_back(queue_.time(Command(dispatch)));
    return seconds;
  }

  std::span<std::byte> stage(Region to) override { return queue_.stage(to); }
  void read(Region from, std::byte* to) override { queue_.read(from, to); }
  void copy(Region from, Region to) override { queue_.copy(from, to); }
  Ticket submit() override { return queue_.submit(); }
  void wait(Ticket ticket) override { queue_.wait(ticket); }

 private:
  Adapter adapter_;
  Queue queue_;
  std::unique_ptr<Archive> archive_;
};

class MetalDriver : public Driver {
 public:
  std::vector<Properties> devices() const override {
    std::vector<Properties> all(adapters_.size());
    std::ranges::transform(adapters_, all.begin(), &Adapter::properties);
    return all;
  }
  std::unique_ptr<Device> open(size_t index) const override {
    return std::make_unique<MetalDevice>(adapters_.at(index));
  }

 private:
  std::vector<Adapter> adapters_ = find_adapters();
};

}  // namespace

std::shared_ptr<Driver> load_driver() { return std::make_shared<MetalDriver>(); }

}  // namespace ingot::gpu::metal
