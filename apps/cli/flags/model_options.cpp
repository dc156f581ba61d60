#include "cli/flags/model_options.h"

namespace ingot::cli {
namespace {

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

OpenOptions model_options(Use use, const ModelFlags& model, const DeviceFlags& device) {
  return {.use = use,
          .exporting = static_cast<const ExportFlags&>(model),
          .device = device.device,
          .threads = device.threads,
          .splits_tensors = device.split == "tensor",
          .announces = true};
}

OpenOptions with_engine_flags(OpenOptions options, const EngineFlags& flags, Workload workload) {
  options.workload = workload_of(flags.mode, workload);
  options.sizes = {.context = flags.context.value_or(0),
                   .batch = flags.batch.value_or(0),
                   .total_tokens = flags.total_tokens.value_or(0),
                   .prefill_chunk = flags.prefill_chunk.value_or(0),
                   .int8_cache = flags.int8_cache,
                   .reuse_prefixes = !flags.no_prefix_reuse,
                   .speculation = speculation_of(flags)};
  if (flags.draft_tokens)
    options.sizes.draft_tokens = static_cast<int>(std::min<int64_t>(*flags.draft_tokens, INT32_MAX));
  options.draft = flags.draft;
  options.memory_fraction = flags.memory_fraction;
  options.ways = static_cast<int>(std::min<int64_t>(flags.tensor_ways.value_or(0), INT32_MAX));
  options.splits_tensors = options.splits_tensors || options.ways > 1;
  return options;
}

}  // namespace ingot::cli
