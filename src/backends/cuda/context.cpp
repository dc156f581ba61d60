#include "backends/cuda/context.h"

#include "backends/cuda/ptx/translate.h"

namespace ingot::gpu::cuda {

Context::Context(std::shared_ptr<const Api> api, int device, bool overlaps)
    : api_(std::move(api)), device_(device), overlaps_(overlaps) {
  api_->check(api_->cuDevicePrimaryCtxRetain(&handle_, device), "starting");
}

CudaPipeline::CudaPipeline(const Context& context, const std::string& ptx, unsigned block_threads)
    : threads(block_threads) {
  const Api& api = context.api();
  std::array<char, 512> log{};
  std::array options = {kErrorLog, kErrorLogSize};
  std::array<void*, 2> values = {
      log.data(), reinterpret_cast<void*>(log.size() - 1)};  // NOLINT(performance-no-int-to-ptr)
  try {
    module = context.make("compiling a kernel", api.cuModuleLoadDataEx, api.cuModuleUnload, ptx.c_str(),
                          options.size(), options.data(), values.data());
  } catch (const std::runtime_error&) {
    if (log[0] == '\0') throw;
    fail("NVIDIA's driver cannot compile a kernel: {}. Update it, or use another --device", log.data());
  }
  api.check(api.cuModuleGetFunction(&kernel, *module, ptx::kEntry), "compiling a kernel");
}

void CudaPipeline::launch(const Context& context, Stream stream, std::array<uint32_t, 3> groups,
                          const void* argument, bool may_overlap) const {
  if (std::ranges::count(groups, 0U) > 0) return;
  const LaunchAttribute overlap{kMayOverlap, {1}};
  const LaunchConfig config{.grid = {groups[0], groups[1], groups[2]},
                            .block = {threads, 1, 1},
                            .stream = stream,
                            .attributes = &overlap,
                            .attribute_count = may_overlap && context.overlaps() ? 1U : 0U};
  void* arguments = const_cast<void*>(argument);
  context.api().check(context.api().cuLaunchKernelEx(&config, kernel, &arguments, nullptr),
                      "launching a kernel");
}

}  // namespace ingot::gpu::cuda
