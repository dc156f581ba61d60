#include "backends/gpu/vulkan/vulkan.h"

#include "backends/gpu/vulkan/pipeline.h"
#include "backends/gpu/vulkan/pipeline_cache.h"
#include "backends/gpu/vulkan/queue.h"

namespace ingot::gpu::vulkan {
namespace {

class VulkanDevice : public Device {
 public:
  VulkanDevice(std::shared_ptr<const Api> api, const Adapter& adapter)
      : context_(std::move(api), adapter),
        pipelines_(context_),
        allocator_(context_),
        queue_(context_, allocator_) {}

  const Properties& properties() const override { return context_.adapter.properties; }
  std::unique_ptr<Buffer> allocate(int64_t bytes) override { return allocator_.on_device(bytes); }
  void expect_allocations(int64_t bytes) override { allocator_.expect(bytes); }

  std::unique_ptr<Pipeline> build(const Shader& shader, std::span<const uint32_t> constants,
                                  size_t bindings) override {
    return build_pipeline(context_, pipelines_.handle(), shader, constants, bindings);
  }
  std::unique_ptr<Recording> record(std::span<const Dispatch> dispatches) override {
    return record_dispatches(context_, dispatches, VK_NULL_HANDLE);
  }
  void play(const Recording& recording) override {
    queue_.play(static_cast<const VulkanRecording&>(recording).commands);
  }

  std::vector<double> time(std::span<const Dispatch> dispatches) override {
    const Api& api = *context_.api;
    if (context_.adapter.seconds_per_tick == 0)
      refuse("{} cannot time kernels. Leave out --profile", properties().name);
    std::vector<uint64_t> ticks(dispatches.size() + 1);
    const auto count = static_cast<uint32_t>(ticks.size());
    const auto pool = context_.make(api.vkCreateQueryPool, api.vkDestroyQueryPool,
                                    {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = count},
                                    "timing");
    const auto recording = record_dispatches(context_, dispatches, pool.get());
    play(*recording);
    wait(submit());
    api.check(api.vkGetQueryPoolResults(context_.device, pool.get(), 0, count, count * sizeof(uint64_t),
                                        ticks.data(), sizeof(uint64_t),
                                        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
              "timing");
    std::vector<double> seconds(dispatches.size());
    for (size_t i = 0; i < seconds.size(); ++i) {
      seconds[i] = static_cast<double>(ticks[i + 1] - ticks[i]) * context_.adapter.seconds_per_tick;
    }
    return seconds;
  }

  std::span<std::byte> stage(Region to) override { return queue_.stage(to); }
  void read(Region from, std::byte* to) override { queue_.read(from, to); }
  void copy(Region from, Region to) override { queue_.copy(from, to); }
  Ticket submit() override { return queue_.submit(); }
  void wait(Ticket ticket) override { queue_.wait(ticket); }

 private:
  Context context_;
  PipelineCache pipelines_;
  Allocator allocator_;
  Queue queue_;
};

class VulkanDriver : public Driver {
 public:
  std::vector<Properties> devices() const override {
    std::vector<Properties> all;
    all.reserve(adapters_.size());
    for (const Adapter& adapter : adapters_) all.push_back(adapter.properties);
    return all;
  }
  std::unique_ptr<Device> open(size_t index) const override {
    return std::make_unique<VulkanDevice>(api_, adapters_.at(index));
  }

 private:
  std::shared_ptr<const Api> api_ = std::make_shared<Api>();
  std::vector<Adapter> adapters_ = find_adapters(*api_);
};

}  // namespace

std::shared_ptr<Driver> load_driver() {
  auto driver = std::make_shared<VulkanDriver>();
  // The loader unloads a driver with its last instance, and NVIDIA's can be loaded only so many times in a
  // process. So the first instance stays for good.
  [[maybe_unused]] static const auto* volatile const kFirst = new std::shared_ptr<Driver>(driver);
  return driver;
}

}  // namespace ingot::gpu::vulkan
