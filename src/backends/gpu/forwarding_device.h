#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu {

// Passes every call to another device, which outlives it. A subclass changes a few.
class ForwardingDevice : public Device {
 public:
  explicit ForwardingDevice(Device& inner) : inner_(inner) {}

  const Properties& properties() const override { return inner_.properties(); }
  Specialist* specialist() override { return inner_.specialist(); }
  std::unique_ptr<Buffer> allocate(int64_t bytes) override { return inner_.allocate(bytes); }
  std::unique_ptr<Buffer> map(Bytes bytes) override { return inner_.map(bytes); }
  void expect_allocations(int64_t bytes) override { inner_.expect_allocations(bytes); }
  std::unique_ptr<Pipeline> build(const Shader& shader, std::span<const uint32_t> constants,
                                  size_t bindings) override {
    return inner_.build(shader, constants, bindings);
  }
  std::unique_ptr<Recording> record(std::span<const Dispatch> dispatches) override {
    return inner_.record(dispatches);
  }
  void play(const Recording& recording) override { inner_.play(recording); }
  std::vector<double> time(std::span<const Dispatch> dispatches) override { return inner_.time(dispatches); }
  std::span<std::byte> stage(Region to) override { return inner_.stage(to); }
  void read(Region from, std::byte* to) override { inner_.read(from, to); }
  void copy(Region from, Region to) override { inner_.copy(from, to); }
  Ticket submit() override { return inner_.submit(); }
  void wait(Ticket ticket) override { inner_.wait(ticket); }

 private:
  Device& inner_;
};

}  // namespace ingot::gpu
