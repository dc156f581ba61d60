#include "cli/engine_flags.h"

#include <cstdlib>

#include "backends/registry.h"
#include "base/notice.h"
#include "base/strings.h"

namespace ingot::cli {
namespace {

// Of what is free once the weights are loaded. The processor's memory is shared with every other program.
constexpr double kGpuShare = 0.9;
constexpr double kHostShare = 0.5;

void set_size(std::optional<int64_t>& flag, std::string_view name, std::string_view key,
              std::string_view value) {
  const std::optional<int64_t> size = parse_integer(value);
  if (size < 1) refuse("--overrides: {} must be a whole number from 1 up, but is '{}'", key, value);
  if (flag && flag != size) refuse("--overrides {}={} contradicts {} {}. Drop one", key, value, name, *flag);
  flag = size;
}

double fraction_in(const std::string& value) {
  char* end = nullptr;
  const double fraction = std::strtod(value.c_str(), &end);
  if (*end == '\0' && fraction > 0 && fraction <= 1) return fraction;
  refuse("--overrides: gpu_memory_utilization must be above 0 and at most 1, but is '{}'", value);
}

void apply_override(EngineFlags& flags, std::string_view key, std::string_view value) {
  if (key == "context_window_size") {
    set_size(flags.context, "--context", key, value);
  } else if (key == "max_num_sequence") {
    set_size(flags.batch, "--batch", key, value);
  } else if (key == "max_total_seq_length") {
    set_size(flags.total_tokens, "--total-tokens", key, value);
  } else if (key == "prefill_chunk_size") {
    set_size(flags.prefill_chunk, "--prefill-chunk", key, value);
  } else if (key == "spec_draft_length") {
    if (value != "0") set_size(flags.draft_tokens, "--draft-tokens", key, value);
  } else if (key == "gpu_memory_utilization") {
    flags.memory_fraction = fraction_in(std::string(value));
  } else if (key == "prefix_cache_mode") {
    if (value != "radix" && value != "disable")
      refuse("--overrides: {} must be radix or disable, but is '{}'", key, value);
    flags.no_prefix_reuse = flags.no_prefix_reuse || value == "disable";
  } else if (key == "tensor_parallel_shards" || key == "pipeline_parallel_stages") {
    if (value != "1")
      refuse("--overrides {}={}: a model runs on one device. Start a replica for each instead", key, value);
  } else if (key == "sliding_window_size" || key == "attention_sink_size") {
    if (value != "-1" && value != "0")
      refuse("--overrides {}={}: a model keeps the attention that it was trained with. Use --context", key,
             value);
  } else if (key == "spec_tree_width") {
    if (value != "1") refuse("--overrides {}={}: a draft is one line of tokens. Leave it out", key, value);
  } else if (key == "opt" || key == "prefill_mode" || key == "max_history_size" ||
             key == "prefix_cache_max_num_recycling_seqs") {
    notice("--overrides {} has no effect: Ingot decides this itself.", key);
  } else {
    refuse("--overrides has no key '{}'. See docs/server.md for those that it takes", key);
  }
}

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

EngineFlags in_own_terms(EngineFlags flags) {
  if (!std::exchange(flags.model_lib, "").empty())
    notice("--model-lib has no effect: Ingot needs no compiled library.");
  const std::string overrides = std::exchange(flags.overrides, "");
  for (const std::string_view entry : split(overrides, ';')) {
    if (trim(entry).empty()) continue;
    const size_t equals = entry.find('=');
    if (equals == std::string_view::npos) refuse("--overrides: expected key=value, found '{}'", entry);
    apply_override(flags, trim(entry.substr(0, equals)), trim(entry.substr(equals + 1)));
  }
  return flags;
}

LoadedEngine::LoadedEngine(ModelFile file, const EngineFlags& flags, Workload workload)
    : model_(std::move(file.path), std::move(file.assets)) {
  const EngineFlags own = in_own_terms(flags);
  EngineOptions& options = wishes_.options;
  options.context = own.context.value_or(0);
  options.batch = own.batch.value_or(0);
  options.total_tokens = own.total_tokens.value_or(0);
  options.prefill_chunk = own.prefill_chunk.value_or(0);
  options.reuse_prefixes = !own.no_prefix_reuse;
  options.int8_cache = own.int8_cache;
  options.speculation = speculation_of(own);
  if (own.draft_tokens)
    options.draft_tokens = static_cast<int>(std::min<int64_t>(*own.draft_tokens, INT32_MAX));
  if (!own.draft.empty()) options.draft = &draft_.emplace(artifact_path({.model = own.draft}));
  wishes_.workload = workload_of(own.mode, workload);
  memory_fraction_ = own.memory_fraction;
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
                   .budget_bytes = least + spare / (1 + neighbours.later_engines)});
  const MemoryEstimate memory = options.estimate_memory(model_);
  notice("Device: {}", device.backend->description());
  notice("{}: context {}, batch {}, {} tokens in all, prefill chunk {}", model_.name(), options.context,
         options.batch, options.total_tokens, options.prefill_chunk);
  notice("Memory: {} of {} free", describe(memory), human_bytes(free));
  host_bytes_ = device.is_gpu ? 0 : memory.total();
  return engine_.emplace(model_, std::move(device.backend), options);
}

}  // namespace ingot::cli
