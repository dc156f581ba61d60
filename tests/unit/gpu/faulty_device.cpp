#include "gpu/faulty_device.h"

#include <gtest/gtest.h>

#include <map>
#include <mutex>

#include "backends/gpu/vulkan/vulkan.h"
#include "base/error.h"

namespace ingot {
namespace {

// All tests share the real device and its pipelines, which a software driver is slow to build.
class RealDevice : public testing::Environment {
 public:
  void SetUp() override { device = gpu::vulkan::load_driver()->open(0); }
  void TearDown() override {
    pipelines_.clear();
    device.reset();
  }

  const gpu::Pipeline* pipeline(const gpu::Shader& shader, std::span<const uint32_t> constants,
                                size_t bindings) {
    const std::scoped_lock lock(mutex_);
    auto& built = pipelines_[{shader.name, {constants.begin(), constants.end()}}];
    if (!built) built = device->build(shader, constants, bindings);
    return built.get();
  }

  std::unique_ptr<gpu::Device> device;

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string_view, std::vector<uint32_t>>, std::unique_ptr<gpu::Pipeline>> pipelines_;
};

auto* const kReal = static_cast<RealDevice*>(testing::AddGlobalTestEnvironment(new RealDevice));

struct NamedPipeline : gpu::Pipeline {
  std::string_view shader;
  const gpu::Pipeline* real = nullptr;
};

struct TwoRecordings : gpu::Recording {
  std::unique_ptr<gpu::Recording> right, wrong;
};

class FaultyDevice : public gpu::ForwardingDevice {
 public:
  explicit FaultyDevice(Faults& faults) : ForwardingDevice(*kReal->device), faults_(faults) {}

  const gpu::Properties& properties() const override { return faults_.properties; }

  std::unique_ptr<Buffer> allocate(int64_t bytes) override {
    if (bytes > faults_.memory) fail("the GPU ran out of memory");
    faults_.memory -= bytes;
    return ForwardingDevice::allocate(bytes);
  }

  std::unique_ptr<gpu::Pipeline> build(const gpu::Shader& shader, std::span<const uint32_t> constants,
                                       size_t bindings) override {
    if (shader.name == faults_.unbuildable) return nullptr;
    auto pipeline = std::make_unique<NamedPipeline>();
    pipeline->shader = shader.name;
    pipeline->real = kReal->pipeline(shader, constants, bindings);
    return pipeline;
  }

  std::unique_ptr<gpu::Recording> record(std::span<const gpu::Dispatch> dispatches) override {
    std::vector<gpu::Dispatch> right, wrong;
    for (gpu::Dispatch dispatch : dispatches) {
      for (const Region& region : dispatch.bindings)
        EXPECT_LE(region.size, faults_.properties.largest_binding);
      const auto& named = *static_cast<const NamedPipeline*>(dispatch.pipeline);
      dispatch.pipeline = named.real;
      right.push_back(dispatch);
      if (faults_.idle == "*" || faults_.idle == named.shader) dispatch.groups[0] = 0;
      wrong.push_back(dispatch);
    }
    auto recordings = std::make_unique<TwoRecordings>();
    recordings->right = ForwardingDevice::record(right);
    recordings->wrong = ForwardingDevice::record(wrong);
    return recordings;
  }

  void play(const gpu::Recording& recording) override {
    const auto& both = static_cast<const TwoRecordings&>(recording);
    ForwardingDevice::play(++faults_.plays % faults_.idle_one_time_in == 0 ? *both.wrong : *both.right);
    has_played_ = true;
  }

  Ticket submit() override {
    faults_.submissions += std::exchange(has_played_, false) ? 1 : 0;
    return ForwardingDevice::submit();
  }

  void wait(Ticket ticket) override {
    ForwardingDevice::wait(ticket);
    if (faults_.plays > faults_.lost_after_plays) fail("the GPU was lost");
  }

 private:
  Faults& faults_;
  bool has_played_ = false;
};

class FaultyDriver : public gpu::Driver {
 public:
  explicit FaultyDriver(Faults& faults) : faults_(faults) {}

  std::vector<gpu::Properties> devices() const override {
    gpu::Properties listed = faults_.properties;
    listed.kind = gpu::DeviceKind::kDiscrete;
    return {listed};
  }
  std::unique_ptr<gpu::Device> open(size_t /*index*/) const override { return make_faulty_device(faults_); }

 private:
  Faults& faults_;
};

}  // namespace

Faults::Faults() : properties(kReal->device->properties()) {}

std::unique_ptr<gpu::Device> make_faulty_device(Faults& faults) {
  return std::make_unique<FaultyDevice>(faults);
}

std::shared_ptr<gpu::Driver> make_faulty_driver(Faults& faults) {
  return std::make_shared<FaultyDriver>(faults);
}

}  // namespace ingot
