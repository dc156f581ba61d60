// Queues, command buffers and encoders. Work runs as late as it may: when somebody waits for it.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <functional>

#include "resources.h"

namespace standin {
namespace {

struct Size {
  uint64_t width, height, depth;
};
struct Range {
  uint64_t location, length;
};

enum class Status : uint8_t { kNotEnqueued = 0, kCommitted = 2, kCompleted = 4, kError = 5 };
constexpr int64_t kTimeout = 2, kOutOfMemory = 8;
constexpr size_t kMostUnfinished = 64, kMostInlineBytes = 4096;

struct CommandBuffer;

struct Fence : Object {
  int64_t updater = 0;  // the number of an encoder
};

struct Queue : Object {
  std::shared_ptr<Device> device;
  std::deque<std::shared_ptr<CommandBuffer>> committed;
  std::shared_ptr<ResidencySet> residency;
  int dispatches = 0, faulty_dispatches = 0;
  int64_t encoders = 0;
};

struct CommandBuffer : Object {
  std::shared_ptr<Queue> queue;
  // The commands of one phase may run in any order.
  std::vector<std::vector<std::function<void()>>> phases;
  bool is_encoding = false;
  Status status = Status::kNotEnqueued;
  int64_t error = 0;
  double start = 0, end = 0;
};

struct Encoder : Object {
  ~Encoder() override { require(!commands, "an encoder was released without endEncoding"); }

  CommandBuffer& target() const {
    require(commands != nullptr, "an encoder was used after endEncoding");
    return *commands;
  }
  std::shared_ptr<Buffer> take_buffer(Object* object) {
    auto buffer = hold<Buffer>(object);
    require(buffer->device == target().queue->device, "a buffer belongs to another device");
    require(buffer->is_tracked || follows == number - 1,
            "an untracked buffer is used before a fence has been awaited that the last encoder updated");
    require(!has_updated, "an encoder goes on after it has updated a fence");
    return buffer;
  }

  std::shared_ptr<CommandBuffer> commands;
  int64_t number = 0, follows = 0;  // from 1 in each queue
  bool has_updated = false;
};

struct BlitEncoder : Encoder {};

struct ComputeEncoder : Encoder {
  struct Binding {
    std::shared_ptr<const void> owner;
    Memory memory{};
  };

  bool is_concurrent = false;
  std::shared_ptr<Pipeline> pipeline;
  std::array<Binding, kBufferSlots> bindings;
};

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool has_passed(const Queue& queue, std::string_view fault_name) {
  const auto limit = fault(fault_name);
  return limit && queue.dispatches > std::stoi(*limit);
}

void execute(CommandBuffer& commands) {
  commands.start = now();
  for (auto& phase : commands.phases) {
    if (runs_backward()) std::ranges::reverse(phase);
    for (const auto& command : phase) command();
  }
  commands.phases.clear();
  commands.end = now();
  commands.error = has_passed(*commands.queue, "lost")      ? kTimeout
                   : has_passed(*commands.queue, "starved") ? kOutOfMemory
                                                            : 0;
  commands.status = commands.error == 0 ? Status::kCompleted : Status::kError;
}

template <typename Kind>
Kind* begin_encoding(CommandBuffer& commands) {
  require(commands.status == Status::kNotEnqueued, "a command buffer was changed after its commit");
  require(!std::exchange(commands.is_encoding, true), "a command buffer has two encoders at once");
  commands.phases.emplace_back();
  auto* encoder = autoreleased(new Kind);
  encoder->number = ++commands.queue->encoders;
  encoder->commands = hold<CommandBuffer>(&commands);
  return encoder;
}

void copy(BlitEncoder& encoder, Object* from, uint64_t from_offset, Object* to, uint64_t to_offset,
          uint64_t size) {
  const auto source = encoder.take_buffer(from), destination = encoder.take_buffer(to);
  require(size > 0 && (from_offset | to_offset | size) % 4 == 0,
          "a copy is empty, or not in multiples of 4 bytes");
  require(from_offset + size <= source->memory.bytes && to_offset + size <= destination->memory.bytes,
          "a copy runs past the end of a buffer");
  require(from != to || from_offset + size <= to_offset || to_offset + size <= from_offset,
          "a copy overlaps itself");
  encoder.target().phases.back().emplace_back(
      [=] { std::memcpy(destination->memory.data + to_offset, source->memory.data + from_offset, size); });
}

void set_buffers(ComputeEncoder& encoder, Object* const* buffers, const uint64_t* offsets, Range range) {
  require(range.location + range.length <= kBufferSlots, "there are only 31 slots for buffers");
  for (uint64_t i = 0; i < range.length; ++i) {
    const auto buffer = encoder.take_buffer(buffers[i]);
    require(offsets[i] < buffer->memory.bytes && offsets[i] % 16 == 0,
            "an offset is misaligned, or past its buffer");
    require(buffer->is_private || buffer->device->model.has_unified_memory,
            "a kernel on a discrete GPU would read a shared buffer over the bus");
    encoder.bindings[range.location + i] = {
        buffer, {buffer->memory.data + offsets[i], buffer->memory.bytes - offsets[i]}};
  }
}

void dispatch(ComputeEncoder& encoder, Size groups, Size threads) {
  CommandBuffer& commands = encoder.target();
  require(encoder.pipeline != nullptr, "a dispatch has no pipeline");
  Launch launch{.shader = encoder.pipeline->shader,
                .groups = {static_cast<unsigned>(groups.width), static_cast<unsigned>(groups.height),
                           static_cast<unsigned>(groups.depth)},
                .threads = static_cast<unsigned>(threads.width),
                .lanes = encoder.pipeline->lanes};
  require(groups.width * groups.height * groups.depth * threads.width > 0, "a dispatch is empty");
  require(threads.height == 1 && threads.depth == 1, "threadgroups of several dimensions are not simulated");
  require(threads.width <= launch.shader.limits.most_threads,
          "a dispatch exceeds maxTotalThreadsPerThreadgroup");
  for (unsigned slot = 0; slot < kBufferSlots; ++slot) {
    launch.buffers[slot] = encoder.bindings[slot].memory;
    if ((launch.shader.kernel->buffers >> slot & 1) != 0 && !encoder.bindings[slot].owner)
      violation(str("{} has nothing bound at index {}", launch.shader.kernel->name, slot));
  }
  if (!encoder.is_concurrent) commands.phases.emplace_back();
  commands.phases.back().emplace_back([launch, kept = encoder.bindings, &queue = *commands.queue] {
    constexpr int kFlakyOneTimeIn = 10;
    ++queue.dispatches;
    const std::string_view name = launch.shader.kernel->name;
    if (fault("idle") == "*" || (fault("flaky") == name && ++queue.faulty_dispatches % kFlakyOneTimeIn == 0))
      return;
    run(launch);
  });
}

void define_command_buffer_methods() {
  define("newCommandQueue", [](Device& self) {
    auto* queue = new Queue;
    queue->device = hold<Device>(&self);
    return queue;
  });
  define("addResidencySet:", [](Queue& self, Object* set) { self.residency = hold<ResidencySet>(set); });
  define("commandBuffer", [](Queue& self) {
    require(self.committed.size() < kMostUnfinished, "a queue with 64 unfinished command buffers blocks");
    auto* commands = autoreleased(new CommandBuffer);
    commands->queue = hold<Queue>(&self);
    return commands;
  });
  define("blitCommandEncoder", [](CommandBuffer& self) { return begin_encoding<BlitEncoder>(self); });
  define("computeCommandEncoderWithDispatchType:", [](CommandBuffer& self, uint64_t type) {
    require(type <= 1, "a dispatch type is unknown");
    auto* encoder = begin_encoding<ComputeEncoder>(self);
    encoder->is_concurrent = type == 1;
    return encoder;
  });
  define("commit", [](CommandBuffer& self) {
    require(self.status == Status::kNotEnqueued && !self.is_encoding,
            "a commit is repeated, or precedes endEncoding");
    self.status = Status::kCommitted;
    self.queue->committed.push_back(hold<CommandBuffer>(&self));
  });
  define("waitUntilCompleted", [](CommandBuffer& self) {
    require(self.status != Status::kNotEnqueued, "waiting for a command buffer without a commit never ends");
    for (; self.status == Status::kCommitted; self.queue->committed.pop_front())
      execute(*self.queue->committed.front());
  });
  define("status", [](CommandBuffer& self) { return static_cast<uint64_t>(self.status); });
  define("error", [](CommandBuffer& self) {
    const char* words = self.error == kTimeout ? "Caused GPU Timeout Error" : "Insufficient Memory";
    return self.error == 0 ? nullptr : autoreleased(new Error(self.error, words));
  });
  define("GPUStartTime", [](CommandBuffer& self) { return self.start; });
  define("GPUEndTime", [](CommandBuffer& self) { return self.end; });
}

}  // namespace

void define_command_methods() {
  define_command_buffer_methods();
  define("newFence", [](Device& /*self*/) { return new Fence; });
  define("waitForFence:", [](Encoder& self, Object* fence) {
    self.follows = as<Fence>(fence)->updater;
    require(self.follows > 0 && self.follows < self.number, "no earlier encoder updates the awaited fence");
  });
  define("updateFence:", [](Encoder& self, Object* fence) {
    require(self.commands != nullptr, "a fence was updated after endEncoding");
    as<Fence>(fence)->updater = self.number;
    self.has_updated = true;
  });
  define("endEncoding", [](Encoder& self) {
    self.target().is_encoding = false;
    self.commands.reset();
  });
  define("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:",
         [](BlitEncoder& self, Object* from, uint64_t from_offset, Object* to, uint64_t to_offset,
            uint64_t size) { copy(self, from, from_offset, to, to_offset, size); });
  define("setComputePipelineState:", [](ComputeEncoder& self, Object* state) {
    self.pipeline = hold<Pipeline>(state);
    require(self.pipeline->device == self.target().queue->device, "a pipeline belongs to another device");
  });
  define("setBuffers:offsets:withRange:",
         [](ComputeEncoder& self, Object* const* buffers, const uint64_t* offsets, Range range) {
           set_buffers(self, buffers, offsets, range);
         });
  define("setBytes:length:atIndex:", [](ComputeEncoder& self, const void* bytes, uint64_t length,
                                        uint64_t index) {
    require(length <= kMostInlineBytes && index < kBufferSlots, "setBytes takes 4 KiB, and one of 31 slots");
    const auto kept = std::make_shared<std::string>(static_cast<const char*>(bytes), length);
    self.bindings[index] = {kept, {kept->data(), length}};
  });
  define("memoryBarrierWithScope:", [](ComputeEncoder& self, uint64_t scope) {
    require(scope == 1, "a barrier's scope is not buffers");
    if (self.target().queue->device->model.honours_barriers) self.target().phases.emplace_back();
  });
  define("dispatchThreadgroups:threadsPerThreadgroup:",
         [](ComputeEncoder& self, Size groups, Size threads) { dispatch(self, groups, threads); });
}

}  // namespace standin
