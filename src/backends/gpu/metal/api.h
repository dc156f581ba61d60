// Metal through the Objective-C runtime's C interface, opened at run time. Building needs no Apple SDK.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace ingot::gpu::metal {

struct Object;
using Id = Object*;
using Bool = int8_t;

struct Size {
  uint64_t width, height, depth;
};
struct Range {
  uint64_t location, length;
};

// MTLGPUFamily.
inline constexpr int64_t kFamilyApple1 = 1001, kFamilyApple7 = 1007, kFamilyMetal3 = 5001;
// MTLResourceOptions.
inline constexpr uint64_t kStorageShared = 0, kStoragePrivate = 2 << 4, kUntracked = 1 << 8;
// MTLLanguageVersion.
inline constexpr uint64_t kLanguage21 = (2 << 16) + 1, kLanguage23 = (2 << 16) + 3,
                          kLanguage31 = (3 << 16) + 1;
// MTLPipelineOption.
inline constexpr uint64_t kOnlyFromArchives = 1 << 2;
// MTLDispatchType and MTLBarrierScope.
inline constexpr uint64_t kDispatchSerial = 0, kDispatchConcurrent = 1, kBarrierBuffers = 1;
// MTLCommandBufferStatus and MTLCommandBufferError.
inline constexpr uint64_t kStatusCompleted = 4;
inline constexpr int64_t kErrorOutOfMemory = 8;

// All exist in macOS 10.15, but `architecture` and those of archives and residency sets. None returns a
// struct, which on Intel would need another entry than objc_msgSend.
#define INGOT_METAL_METHODS(X)                                                                     \
  X(make, "new", Id())                                                                             \
  X(retain, "retain", Id())                                                                        \
  X(release, "release", void())                                                                    \
  X(responds_to, "respondsToSelector:", Bool(const void*))                                         \
  X(string_with, "stringWithUTF8String:", Id(const char*))                                         \
  X(array_with, "arrayWithObject:", Id(Id))                                                        \
  X(url_of_file, "fileURLWithPath:", Id(Id))                                                       \
  X(utf8, "UTF8String", const char*())                                                             \
  X(count, "count", uint64_t())                                                                    \
  X(object_at, "objectAtIndex:", Id(uint64_t))                                                     \
  X(code, "code", int64_t())                                                                       \
  X(description, "localizedDescription", Id())                                                     \
  X(process_info, "processInfo", Id())                                                             \
  X(system_version, "operatingSystemVersionString", Id())                                          \
  X(name, "name", Id())                                                                            \
  X(architecture, "architecture", Id())                                                            \
  X(supports_family, "supportsFamily:", Bool(int64_t))                                             \
  X(has_unified_memory, "hasUnifiedMemory", Bool())                                                \
  X(working_set_size, "recommendedMaxWorkingSetSize", uint64_t())                                  \
  X(allocated_size, "currentAllocatedSize", uint64_t())                                            \
  X(max_buffer_length, "maxBufferLength", uint64_t())                                              \
  X(max_threadgroup_memory, "maxThreadgroupMemoryLength", uint64_t())                              \
  X(new_queue, "newCommandQueue", Id())                                                            \
  X(new_fence, "newFence", Id())                                                                   \
  X(new_buffer, "newBufferWithLength:options:", Id(uint64_t, uint64_t))                            \
  X(new_buffer_over,                                                                               \
    "newBufferWithBytesNoCopy:length:options:deallocator:", Id(void*, uint64_t, uint64_t, Id))     \
  X(new_residency_set, "newResidencySetWithDescriptor:error:", Id(Id, Id*))                        \
  X(add_residency_set, "addResidencySet:", void(Id))                                               \
  X(add_allocation, "addAllocation:", void(Id))                                                    \
  X(remove_allocation, "removeAllocation:", void(Id))                                              \
  X(request_residency, "requestResidency", void())                                                 \
  X(end_residency, "endResidency", void())                                                         \
  X(contents, "contents", void*())                                                                 \
  X(set_language_version, "setLanguageVersion:", void(uint64_t))                                   \
  X(set_fast_math, "setFastMathEnabled:", void(Bool))                                              \
  X(new_library, "newLibraryWithSource:options:error:", Id(Id, Id, Id*))                           \
  X(new_function, "newFunctionWithName:", Id(Id))                                                  \
  X(new_pipeline, "newComputePipelineStateWithFunction:error:", Id(Id, Id*))                       \
  X(new_described_pipeline,                                                                        \
    "newComputePipelineStateWithDescriptor:options:reflection:error:", Id(Id, uint64_t, Id*, Id*)) \
  X(set_function, "setComputeFunction:", void(Id))                                                 \
  X(set_archives, "setBinaryArchives:", void(Id))                                                  \
  X(set_url, "setUrl:", void(Id))                                                                  \
  X(new_archive, "newBinaryArchiveWithDescriptor:error:", Id(Id, Id*))                             \
  X(add_to_archive, "addComputePipelineFunctionsWithDescriptor:error:", Bool(Id, Id*))             \
  X(serialize, "serializeToURL:error:", Bool(Id, Id*))                                             \
  X(max_threads, "maxTotalThreadsPerThreadgroup", uint64_t())                                      \
  X(execution_width, "threadExecutionWidth", uint64_t())                                           \
  X(command_buffer, "commandBuffer", Id())                                                         \
  X(compute_encoder, "computeCommandEncoderWithDispatchType:", Id(uint64_t))                       \
  X(blit_encoder, "blitCommandEncoder", Id())                                                      \
  X(commit, "commit", void())                                                                      \
  X(wait_until_completed, "waitUntilCompleted", void())                                            \
  X(status, "status", uint64_t())                                                                  \
  X(error, "error", Id())                                                                          \
  X(start_time, "GPUStartTime", double())                                                          \
  X(end_time, "GPUEndTime", double())                                                              \
  X(wait_for_fence, "waitForFence:", void(Id))                                                     \
  X(update_fence, "updateFence:", void(Id))                                                        \
  X(end_encoding, "endEncoding", void())                                                           \
  X(set_pipeline, "setComputePipelineState:", void(Id))                                            \
  X(set_buffers, "setBuffers:offsets:withRange:", void(const Id*, const uint64_t*, Range))         \
  X(set_bytes, "setBytes:length:atIndex:", void(const void*, uint64_t, uint64_t))                  \
  X(barrier, "memoryBarrierWithScope:", void(uint64_t))                                            \
  X(dispatch, "dispatchThreadgroups:threadsPerThreadgroup:", void(Size, Size))                     \
  X(copy, "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:",                          \
    void(Id, uint64_t, Id, uint64_t, uint64_t))

template <typename Signature>
struct Method;

// objc_msgSend must be called as if it had the method's own type.
template <typename Result, typename... Arguments>
struct Method<Result(Arguments...)> {
  Result operator()(Id self, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Id, const void*, Arguments...)>(send)(self, selector, arguments...);
  }

  void* send = nullptr;
  const void* selector = nullptr;
};

struct Api {
  Id (*find_class)(const char* name) = nullptr;
  void* (*push_pool)() = nullptr;
  void (*pop_pool)(void* pool) = nullptr;
  Id (*copy_all_devices)() = nullptr;
#define INGOT_DECLARE(member, selector, signature) Method<signature> member;
  INGOT_METAL_METHODS(INGOT_DECLARE)
#undef INGOT_DECLARE
};

// Opens the framework on first use. Refuses if there is none.
const Api& api();

struct Release {
  void operator()(Id object) const;
};
// Takes the reference that a method whose name starts with "new" or "copy" gives.
using Owned = std::unique_ptr<Object, Release>;
// For the result of any other method. It may be nil.
Owned retained(Id object);

// Frees, when it ends, what this thread's calls have returned without ownership, and what Metal made on the
// way.
class Pool {
 public:
  Pool() : pool_(api().push_pool()) {}
  ~Pool() { api().pop_pool(pool_); }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

 private:
  void* pool_;
};

// These need a Pool.
Id to_ns_string(const std::string& text);
std::string from_ns_string(Id string);
std::string describe_error(Id error);

}  // namespace ingot::gpu::metal
