// The thin layer under the GPU back end. A device knows buffers, pipelines and dispatches, and nothing of
// tensors. Commands take effect in the order in which they are given.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "backends/gpu/tuning.h"
#include "runtime/backend.h"

namespace ingot::gpu {

// What a shader needs beyond 32-bit arithmetic, work-group memory and barriers.
enum Feature : uint8_t {
  kBaseline = 0,
  kSubgroups = 1,    // arithmetic and shuffles in full subgroups of a known size
  kIntegerDot = 2,   // four 8-bit products at once
  kMatrixUnits = 4,  // f16 tiles with f32 sums
  kBfloat = 8        // tiles of bf16 too, on Metal
};

enum class DeviceKind : uint8_t { kDiscrete, kIntegrated, kVirtual, kSoftware };

enum class Platform : uint8_t { kVulkan, kMetal, kCuda };

struct Properties {
  Platform platform = Platform::kVulkan;
  std::string name;
  std::string driver;    // its name and version, for people
  std::string identity;  // changes with the hardware, and with any change to the driver
  DeviceKind kind = DeviceKind::kSoftware;
  int64_t free_memory = 0;
  int64_t largest_binding = 0;
  int shared_memory = 0;
  int largest_group = 0;  // invocations in a work group
  int compute_units = 0;  // a guess where the driver does not tell
  int features = kBaseline;
  int subgroup_size = 1;  // on Metal, what most pipelines get
  int matrix_size = 0;    // the rows of a tile
  int matrix_across = 0;  // its columns, and the length of its sums, if those differ from that
  int matrix_depth = 0;
  Tuning tuning;

  int tile_across() const { return matrix_across > 0 ? matrix_across : matrix_size; }
  int tile_depth() const { return matrix_depth > 0 ? matrix_depth : matrix_size; }
  bool is_software() const { return kind == DeviceKind::kSoftware; }
};

struct Shader {
  std::string_view name;
  int needs = kBaseline;
  std::span<const uint32_t> spirv;
  std::string_view glsl;                // preprocessed for Metal
  std::string_view msl;                 // in its place, for one that needs no translation
  std::span<const uint32_t> optimized;  // for Vulkan in place of `spirv`, unless it is empty

  bool exists_on(Platform platform) const {
    return platform == Platform::kMetal ? !glsl.empty() || !msl.empty() : !spirv.empty();
  }
};

class Pipeline {
 public:
  virtual ~Pipeline() = default;

  // The size of its subgroups, where the driver chooses one for each pipeline.
  std::optional<int> subgroup_size;
  // What the compiler says of it, in the driver's own terms, if that was asked for.
  std::map<std::string, int64_t> statistics;
};

inline constexpr size_t kMostBindings = 18;
inline constexpr size_t kMostParameterWords = 32;
inline constexpr int64_t kMostGroups = 65535;  // along one axis

struct Dispatch {
  const Pipeline* pipeline = nullptr;
  std::vector<Region> bindings;
  std::vector<uint32_t> parameters;
  std::array<uint32_t, 3> groups{};
  bool after_barrier = false;  // whether it waits for the dispatches before it
};

// Dispatches that can be played any number of times.
class Recording {
 public:
  virtual ~Recording() = default;
};

class Specialist;

class Device {
 public:
  // The most that one stage() may ask for.
  static constexpr int64_t kStagingBytes = 4 << 20;

  virtual ~Device() = default;
  virtual const Properties& properties() const = 0;
  // Null unless the device has kernels beside the shaders.
  virtual Specialist* specialist() { return nullptr; }

  virtual std::unique_ptr<Buffer> allocate(int64_t bytes) = 0;
  // A buffer for reading that is the host's own memory, which outlives it. Null if the bytes must be copied.
  virtual std::unique_ptr<Buffer> map(Bytes /*bytes*/) { return nullptr; }
  // As in Backend.
  virtual void expect_allocations(int64_t bytes) = 0;
  // Constant i specializes constant_id i. Null if the driver cannot build it. Unlike the other methods,
  // it may be called from any thread at any time.
  virtual std::unique_ptr<Pipeline> build(const Shader& shader, std::span<const uint32_t> constants,
                                          size_t bindings) = 0;

  virtual std::unique_ptr<Recording> record(std::span<const Dispatch> dispatches) = 0;
  virtual void play(const Recording& recording) = 0;
  // Runs the dispatches one by one, waits, and returns the seconds of each.
  virtual std::vector<double> time(std::span<const Dispatch> dispatches) = 0;

  // Transfers start and end on multiples of 4 bytes.
  // Host memory, to be filled before the next command, whose contents go to `to`.
  virtual std::span<std::byte> stage(Region to) = 0;
  // At most kStagingBytes, which arrive by the time that the next submit() has been waited for.
  virtual void read(Region from, std::byte* to) = 0;
  virtual void copy(Region from, Region to) = 0;

  // As in Backend.
  virtual bool can_reach(const Device& /*other*/) const { return false; }
  virtual void send(Region /*from*/, Device& /*other*/, Region /*to*/) {}
  virtual void follow(Device& /*other*/) {}
  virtual void mark() {}

  virtual Ticket submit() = 0;
  virtual void wait(Ticket ticket) = 0;
};

// The devices of one API.
class Driver {
 public:
  virtual ~Driver() = default;

  // Discrete GPUs first and software drivers last.
  virtual std::vector<Properties> devices() const = 0;
  virtual std::unique_ptr<Device> open(size_t index) const = 0;
};

}  // namespace ingot::gpu
