// What the back ends that run on this processor share: plain memory, and work that is done on return.
#pragma once

#include "runtime/backend.h"

namespace ingot {

// Pages from the operating system, which take no memory until they are touched.
class HostBuffer : public Buffer {
 public:
  explicit HostBuffer(int64_t bytes);
  ~HostBuffer() override;
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;

  std::byte* data() const { return data_; }

 private:
  size_t size_;
  std::byte* data_;
};

// Null for an absent region.
template <typename T>
T* host_data(const Region& region) {
  if (region.buffer == nullptr) return nullptr;
  return reinterpret_cast<T*>(static_cast<HostBuffer*>(region.buffer)->data() + region.offset);
}
inline float* floats(const Tensor& tensor) { return host_data<float>(tensor.region); }
inline int32_t* integers(const Tensor& tensor) { return host_data<int32_t>(tensor.region); }

class HostBackend : public Backend {
 public:
  std::unique_ptr<Buffer> allocate(int64_t bytes) override { return std::make_unique<HostBuffer>(bytes); }
  void write(Region to, Bytes from) override;
  void read(Region from, std::span<std::byte> to) override;
  void copy(Region from, Region to) override;
  bool is_asynchronous() const override { return false; }
  Ticket submit() override { return 0; }
  void wait(Ticket /*ticket*/) override {}
  double measure_bandwidth() override;
};

}  // namespace ingot
