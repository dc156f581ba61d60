// MTLDevice, and what it makes for commands to use.
#pragma once

#include <map>
#include <set>

#include "mac.h"
#include "runtime.h"
#include "shaders.h"

namespace standin {

struct Device : Object {
  explicit Device(const GpuModel& gpu) : model(gpu) {}

  const GpuModel& model;
  std::atomic<uint64_t> allocated = 0;
};

struct Buffer : Object {
  ~Buffer() override;

  std::shared_ptr<Device> device;
  Memory memory{};
  bool is_private = false, is_mapped = false, is_tracked = true;
};

struct ResidencySetDescriptor : Object {};
struct ResidencySet : Object {
  std::map<Object*, std::shared_ptr<Buffer>> staged, committed;
};

struct Library : Object {
  Compiled shader;
};
struct Function : Library {};

struct ArchiveDescriptor : Object {
  std::shared_ptr<Url> url;
};
struct Archive : Object {
  std::set<std::string> pipelines;
};
struct PipelineDescriptor : Object {
  std::shared_ptr<Function> function;
  std::shared_ptr<Array> archives;
};

struct Pipeline : Object {
  std::shared_ptr<Device> device;
  Compiled shader;
  unsigned lanes = 0;
};

// Sets the error, and gives nil.
Object* failure(Object** error, std::string description);
Object* new_pipeline(Device& device, const Compiled& shader, Object** error);

}  // namespace standin
