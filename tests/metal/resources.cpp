#include "resources.h"

#include <algorithm>
#include <cstdlib>

namespace standin {
namespace {

constexpr uint64_t kThreadgroupBytes = 32 << 10, kStorageShared = 0, kStoragePrivate = 0x20,
                   kUntracked = 0x100;
constexpr int64_t kCompileFailure = 3;

struct CompileOptions : Object {
  uint64_t language = 0;
  bool fast_math = true;
};

std::atomic<uint64_t> mapped_bytes = 0;
std::atomic<int64_t> compiled_pipelines = 0;

Buffer* make_buffer(Device& device, Memory memory, uint64_t options) {
  auto* buffer = new Buffer;
  buffer->device = hold<Device>(&device);
  buffer->memory = memory;
  buffer->is_private = (options & kStoragePrivate) != 0;
  buffer->is_tracked = (options & kUntracked) == 0;
  device.allocated += memory.bytes;
  return buffer;
}

Object* new_buffer(Device& device, uint64_t length, uint64_t options) {
  require(length > 0 && length <= device.model.largest_buffer,
          "a buffer is empty, or exceeds maxBufferLength");
  require((options & ~(kStoragePrivate | kUntracked)) == 0, "a buffer has unknown options");
  if (const auto memory = fault("memory"); memory && device.allocated + length > std::stoull(*memory))
    return nullptr;
  return make_buffer(device, {static_cast<char*>(std::calloc(length, 1)), length}, options);
}

Object* new_buffer_over(Device& device, void* bytes, uint64_t length, uint64_t options, Object* deallocator) {
  require((options & ~kUntracked) == kStorageShared && deallocator == nullptr,
          "the host's memory needs shared storage, and no block");
  const bool whole_pages = (reinterpret_cast<uintptr_t>(bytes) | length) % device.model.page_size == 0;
  if (!whole_pages || length > device.model.largest_buffer || fault("unmappable")) return nullptr;
  Buffer* buffer = make_buffer(device, {static_cast<char*>(bytes), length}, options);
  buffer->is_mapped = true;
  mapped_bytes += length;
  return buffer;
}

Object* new_library(Object* source, const CompileOptions& options, Object** error) {
  require(options.language != 0, "the language's version was left to the system");
  require(!options.fast_math, "fast math, which loses NaN, is not simulated");
  const auto language = static_cast<int>((options.language >> 16) * 100 + (options.language & 0xffff) * 10);
  if (language > this_mac().newest_language()) return failure(error, "error: invalid value in '-std='");
  Compiled shader = compile(as<String>(source)->text, language);
  if (shader.kernel == nullptr) return failure(error, shader.log);
  auto* library = new Library;
  library->shader = std::move(shader);
  return library;
}

// A real compiler decides by the registers that a kernel needs. Here any constant but the width itself may
// sway it.
unsigned choose_width(const GpuModel& model, const Compiled& shader) {
  if (fault("restless") == shader.kernel->name) return shader.constants.at(1) == 16 ? 8 : 16;
  std::string key = shader.kernel->name;
  for (size_t id = 2; id < std::min<size_t>(shader.constants.size(), 10); ++id)
    key += std::to_string(shader.constants[id]);
  return model.widths[std::hash<std::string>()(key) % model.widths.size()];
}

}  // namespace

Object* failure(Object** error, std::string description) {
  *error = autoreleased(new Error(kCompileFailure, std::move(description)));
  return nullptr;
}

// A library is valid for every GPU. Only here does the vendor's compiler find what its own lacks.
Object* new_pipeline(Device& device, const Compiled& shader, Object** error) {
  const Kernel& compiled = *shader.kernel;
  if ((compiled.uses_simd && !device.model.has_simd) ||
      (compiled.uses_matrices && !device.model.has_matrices))
    return failure(error, "SC compilation failure: there is a call to an undefined label");
  if (fault("unbuildable") == compiled.name) return failure(error, "Compiler encountered an internal error");
  if (shader.limits.threadgroup_bytes > kThreadgroupBytes)
    return failure(error,
                   str("Threadgroup memory size ({}) exceeds the maximum", shader.limits.threadgroup_bytes));
  auto* pipeline = new Pipeline;
  pipeline->device = hold<Device>(&device);
  pipeline->shader = shader;
  pipeline->lanes = choose_width(device.model, shader);
  if (fault("cramped") == compiled.name) pipeline->shader.limits.most_threads /= 2;
  return pipeline;
}

Buffer::~Buffer() {
  device->allocated -= memory.bytes;
  if (is_mapped) {
    mapped_bytes -= memory.bytes;
  } else {
    std::free(memory.data);
  }
}

void define_device_methods() {
  define("name", [](Device& self) { return autoreleased(new String(self.model.name)); });
  define("architecture", [](Device& /*self*/) { return autoreleased(new Object); });
  define("supportsFamily:", [](Device& self, int64_t family) -> Bool {
    return std::ranges::any_of(self.model.families, [&](int64_t highest) {
      return family / 1000 == highest / 1000 && family <= highest;
    });
  });
  define("hasUnifiedMemory", [](Device& self) -> Bool { return self.model.has_unified_memory; });
  define("recommendedMaxWorkingSetSize", [](Device& self) { return self.model.memory; });
  define("currentAllocatedSize", [](Device& self) { return self.allocated.load(); });
  define("maxBufferLength", [](Device& self) { return self.model.largest_buffer; });
  define("maxThreadgroupMemoryLength", [](Device& /*self*/) { return kThreadgroupBytes; });

  define("newBufferWithLength:options:",
         [](Device& self, uint64_t length, uint64_t options) { return new_buffer(self, length, options); });
  define("newBufferWithBytesNoCopy:length:options:deallocator:",
         [](Device& self, void* bytes, uint64_t length, uint64_t options, Object* deallocator) {
           return new_buffer_over(self, bytes, length, options, deallocator);
         });
  define("contents", [](Buffer& self) -> void* {
    require(!self.is_private, "the host asked for the contents of a private buffer");
    return self.memory.data;
  });

  define("new", [](Class& self) -> Object* {
    if (self.name == "MTLResidencySetDescriptor") return new ResidencySetDescriptor;
    if (self.name == "MTLBinaryArchiveDescriptor") return new ArchiveDescriptor;
    if (self.name == "MTLComputePipelineDescriptor") return new PipelineDescriptor;
    require(self.name == "MTLCompileOptions", "this class is not made with new");
    return new CompileOptions;
  });
  define("setLanguageVersion:", [](CompileOptions& self, uint64_t version) { self.language = version; });
  define("setFastMathEnabled:", [](CompileOptions& self, Bool enabled) { self.fast_math = enabled != 0; });
  define("newLibraryWithSource:options:error:",
         [](Device& /*self*/, Object* source, Object* options, Object** error) {
           return new_library(source, *as<CompileOptions>(options), error);
         });
  define("newFunctionWithName:", [](Library& self, Object* name) -> Object* {
    if (as<String>(name)->text != self.shader.kernel->name) return nullptr;
    auto* function = new Function;
    function->shader = self.shader;
    return function;
  });
  define("newComputePipelineStateWithFunction:error:", [](Device& self, Object* function, Object** error) {
    ++compiled_pipelines;
    return new_pipeline(self, as<Function>(function)->shader, error);
  });
  define("maxTotalThreadsPerThreadgroup",
         [](Pipeline& self) -> uint64_t { return self.shader.limits.most_threads; });
  define("threadExecutionWidth", [](Pipeline& self) -> uint64_t { return self.lanes; });
}

STANDIN_EXPORT Object* MTLCopyAllDevices() {  // NOLINT(readability-identifier-naming)
  auto* devices = new Array;
  for (const GpuModel& model : this_mac().gpus) devices->items.emplace_back(new Device(model), release);
  return devices;
}

// Of the host's memory, in buffers that exist now.
STANDIN_EXPORT uint64_t standin_mapped_bytes() { return mapped_bytes; }
// Those that came from no archive.
STANDIN_EXPORT int64_t standin_compiled_pipelines() { return compiled_pipelines; }

}  // namespace standin
