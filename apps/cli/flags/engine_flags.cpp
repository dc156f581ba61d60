#include "cli/flags/engine_flags.h"

#include "backends/registry.h"
#include "base/notice.h"
#include "base/strings.h"

namespace ingot::cli {
namespace {

// Of what is free once the weights are loaded. The processor's memory is shared with every other program.
constexpr double kGpuShare = 0.9;
constexpr double kHostShare = 0.5;

Workload workload_of(const std::string& mode, Workload fallback) {
  if (mode.empty()) return fallback;
  if (mode == "interactive") return Workload::kInteractive;
  return mode == "local" ? Workload::kLocal : Workload::kServer;
}

Speculation speculation_of(const EngineFlags& flags) {
  if (!flags.draft.empty() && !flags.speculate.empty()) refuse("give either --draft or --speculate");
  if (!flags.draft.empty()) return Speculation::kDraftModel;
  if (!flags.speculate.empty()) return Speculation::kPromptLookup;
  if (flags.draft_tokens) refuse("--draft-tokens needs --draft MODEL or --speculate lookup");
  return Speculation::kNone;
}

}  // namespace

LoadedEngine::LoadedEngine(ModelFile file, const EngineFlags& flags, Workload workload)
    : model_(std::move(file.path), std::move(file.assets)) {
  EngineOptions& options = wishes_.options;
  options.context = flags.context.value_or(0);
  options.batch = flags.batch.value_or(0);
  options.total_tokens = flags.total_tokens.value_or(0);
  options.prefill_chunk = flags.prefill_chunk.value_or(0);
  options.reuse_prefixes = !flags.no_prefix_reuse;
  options.int8_cache = flags.int8_cache;
  options.speculation = speculation_of(flags);
  if (flags.draft_tokens)
    options.draft_tokens = static_cast<int>(std::min<int64_t>(*flags.draft_tokens, INT32_MAX));
  if (!flags.draft.empty()) options.draft = &draft_.emplace(artifact_path({.model = flags.draft}));
  wishes_.workload = workload_of(flags.mode, workload);
  memory_fraction_ = flags.memory_fraction;
}

Engine& LoadedEngine::start(const DeviceFlags& flags, const Neighbours& neighbours) {
  const int64_t least = least_memory();
  // A device that is named is refused by fit_options(), which knows the flag to change.
  OpenedDevice device = open_measured({flags.device, flags.threads, flags.device == "auto" ? least : 0});
  const int64_t free = device.free_memory - (device.is_gpu ? 0 : neighbours.host_bytes);
  const auto part = [](double fraction, int64_t bytes) {
    return static_cast<int64_t>(fraction * static_cast<double>(bytes));
  };
  const int64_t taken = least + neighbours.later_bytes;
  int64_t spare = memory_fraction_ ? part(*memory_fraction_, free) - taken
                                   : part(device.is_gpu ? kGpuShare : kHostShare, free - taken);
  // Whatever state a shared model is given pushes layers on to a slower device.
  if (device.is_shared && !memory_fraction_) spare = std::min(spare, least / 8);
  const EngineOptions options =
      fit_options(model_, wishes_,
                  {.name = device.backend->description(),
                   .is_gpu = device.is_gpu,
                   .free_bytes = memory_fraction_ ? part(*memory_fraction_, free) : free,
                   .budget_bytes = least + spare / (1 + neighbours.later_engines),
                   .largest_binding = device.backend->largest_binding()});
  const MemoryEstimate memory = options.estimate_memory(model_);
  notice("Device: {}", device.backend->description());
  notice("{}: context {}, batch {}, {} tokens in all, prefill chunk {}", model_.name(), options.context,
         options.batch, options.total_tokens, options.prefill_chunk);
  notice("Memory: {} of {} free", describe(memory), human_bytes(free));
  host_bytes_ = device.is_gpu ? 0 : memory.total();
  return engine_.emplace(model_, std::move(device.backend), options);
}

}  // namespace ingot::cli
