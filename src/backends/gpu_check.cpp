#include "backends/gpu_check.h"

#include <atomic>
#include <mutex>

#include "backends/gpu/cache_file.h"
#include "backends/gpu/forwarding_device.h"
#include "backends/gpu/gpu_backend.h"
#include "base/notice.h"
#include "base/parallel.h"
#include "base/strings.h"

namespace ingot {
namespace {

using conformance::Verdicts;

// A lock that any thread may give back.
class Baton {
 public:
  void acquire() {
    while (taken_.exchange(true)) taken_.wait(true);
  }
  void release() {
    taken_ = false;
    taken_.notify_all();
  }

 private:
  std::atomic<bool> taken_ = false;
};

// One case's use of a shared device. It has the device to itself, except while it waits for the compiler.
class Turn : public gpu::ForwardingDevice {
 public:
  Turn(gpu::Device& device, Baton& baton) : ForwardingDevice(device), baton_(baton) { baton_.acquire(); }
  ~Turn() override { baton_.release(); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  std::unique_ptr<gpu::Pipeline> build(const gpu::Shader& shader, std::span<const uint32_t> constants,
                                       size_t bindings) override {
    count_builds(1);
    try {
      auto pipeline = ForwardingDevice::build(shader, constants, bindings);
      count_builds(-1);
      return pipeline;
    } catch (...) {
      count_builds(-1);
      throw;
    }
  }

 private:
  // Several threads may build for it at once.
  void count_builds(int more) {
    const std::scoped_lock lock(mutex_);
    if (builds_ == 0) baton_.release();
    builds_ += more;
    if (builds_ == 0) baton_.acquire();
  }

  Baton& baton_;
  std::mutex mutex_;
  int builds_ = 0;
};

}  // namespace

CheckWhen when_to_check(const gpu::Properties& device) {
  const std::optional<std::string> setting = environment("INGOT_SELF_CHECK");
  if (!setting) return device.is_software() ? CheckWhen::kNever : CheckWhen::kFirstUse;
  if (*setting == "always") return CheckWhen::kAlways;
  if (*setting == "never") return CheckWhen::kNever;
  refuse("INGOT_SELF_CHECK is '{}'. Set it to always or never, or unset it", *setting);
}

Verdicts check_gpu(gpu::Device& device, std::span<const conformance::Case> cases,
                   const std::optional<gpu::Tuning>& tuning) {
  Baton baton;
  Verdicts verdicts;
  parallel_for(std::ssize(cases), 1, [&](int64_t index, int64_t /*last*/) {
    const conformance::Trial trial(cases[index]);  // the reference needs no turn
    const auto backend =
        make_gpu_backend(std::make_unique<Turn>(device, baton), "the GPU", {.tuning = tuning});
    verdicts.merge(conformance::judge(*backend, cases[index].name, trial));
  });
  return verdicts;
}

Verdicts verdicts_for(gpu::Device& device, CheckWhen when, const std::optional<gpu::Tuning>& tuning) {
  if (when == CheckWhen::kNever) return {};
  gpu::Properties tuned = device.properties();
  if (tuning) tuned.tuning = *tuning;
  const gpu::CacheFile file(tuned, "verdicts");
  if (when == CheckWhen::kFirstUse) {
    if (const auto saved = file.read()) return Verdicts::from_json(Json::parse(*saved, "the saved verdicts"));
  }
  notice("Checking the kernels on {}.", device.properties().name);
  Verdicts verdicts = check_gpu(device, conformance::self_check_cases(), tuning);
  if (!file.write(verdicts.to_json().dump(2)))
    notice(
        "The verdicts cannot be saved, so each start will check again. Set INGOT_CACHE to a writable "
        "folder.");
  return verdicts;
}

std::unique_ptr<Backend> make_checked_backend(std::unique_ptr<gpu::Device> device, std::string name,
                                              const Verdicts& verdicts,
                                              const std::optional<gpu::Tuning>& tuning) {
  const std::string model = device->properties().name;
  if (!verdicts.baseline_failure.empty()) {
    refuse("{} gives wrong results ({}). Update its driver and run `ingot doctor`, or use --device cpu",
           model, verdicts.baseline_failure);
  }
  std::unique_ptr<Backend> backend = make_gpu_backend(std::move(device), std::move(name), {.tuning = tuning});
  for (const auto& [variant, reason] : verdicts.rejected) {
    notice("The kernel {} failed its check on {}; using a slower one. See `ingot doctor`.", variant, model);
    backend->rejected_variants.insert(variant);
  }
  return backend;
}

}  // namespace ingot
