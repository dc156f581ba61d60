// Usage: ptx_probe FOLDER
// Plans the op table for an imagined card, and writes each pipeline's PTX for Ampere and for Hopper.
#include <fstream>

#include "backends/cuda/ptx/translate.h"
#include "backends/gpu/gpu_backend.h"
#include "conformance/conformance.h"
#include "conformance/player.h"

namespace ingot {
namespace {

// It runs nothing, so every result is wrong.
class ImaginedDevice : public gpu::Device {
 public:
  explicit ImaginedDevice(Path folder) : folder_(std::move(folder)) {}

  const gpu::Properties& properties() const override { return properties_; }
  std::unique_ptr<Buffer> allocate(int64_t /*bytes*/) override { return std::make_unique<Buffer>(); }
  void expect_allocations(int64_t /*bytes*/) override {}

  std::unique_ptr<gpu::Pipeline> build(const gpu::Shader& shader, std::span<const uint32_t> constants,
                                       size_t /*bindings*/) override {
    // Threads build in any order, so a name comes from the constants.
    const size_t hash = std::hash<std::string_view>()(as_text(std::as_bytes(constants)));
    for (const int version : {80, 90}) {
      std::ofstream(folder_ / str("{}.{:x}.sm_{}", shader.name, hash, version))
          << ptx::translate(shader, constants, version == 90);
    }
    return std::make_unique<gpu::Pipeline>();
  }

  std::unique_ptr<gpu::Recording> record(std::span<const gpu::Dispatch> /*dispatches*/) override {
    return std::make_unique<gpu::Recording>();
  }
  void play(const gpu::Recording& /*recording*/) override {}
  std::vector<double> time(std::span<const gpu::Dispatch> /*dispatches*/) override { return {}; }
  std::span<std::byte> stage(Region to) override { return std::span(staging_).first(to.size); }
  void read(Region /*from*/, std::byte* /*to*/) override {}
  void copy(Region /*from*/, Region /*to*/) override {}
  Ticket submit() override { return 0; }
  void wait(Ticket /*ticket*/) override {}

 private:
  Path folder_;
  std::vector<std::byte> staging_ = std::vector<std::byte>(kStagingBytes);
  gpu::Properties properties_{.platform = gpu::Platform::kCuda,
                              .kind = gpu::DeviceKind::kDiscrete,
                              .largest_binding = 1 << 30,
                              .shared_memory = 48 << 10,
                              .largest_group = 1024,
                              .compute_units = 132,
                              .features = gpu::kSubgroups | gpu::kIntegerDot | gpu::kMatrixUnits,
                              .subgroup_size = 32,
                              .matrix_size = 16};
};

}  // namespace
}  // namespace ingot

int main(int /*count*/, char** arguments) {  // NOLINT(bugprone-exception-escape)
  using namespace ingot;
  const auto backend = make_gpu_backend(std::make_unique<ImaginedDevice>(arguments[1]), "imagined");
  for (const conformance::Case& test : conformance::all_cases()) conformance::check(*backend, test);
}
