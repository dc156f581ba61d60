#include "tasks/engine/fit.h"

#include "base/strings.h"

namespace ingot {
namespace {

constexpr int64_t kTypicalContext = 4096;
constexpr int64_t kLeastContext = 512;
constexpr int64_t kLeastChunk = 128;

int64_t batch_for(Workload workload, bool is_gpu) {
  if (workload == Workload::kInteractive) return 1;
  if (workload == Workload::kLocal) return 4;
  return int64_t{workload == Workload::kServer ? 4 : 1} * (is_gpu ? 32 : 8);
}

EngineOptions generous_options(const LanguageModel& model, const EngineWishes& wishes, bool is_gpu) {
  EngineOptions options = wishes.options;
  if (options.batch == 0) options.batch = batch_for(wishes.workload, is_gpu);
  if (options.prefill_chunk == 0) options.prefill_chunk = is_gpu ? kGpuPrefillChunk : kCpuPrefillChunk;
  if (options.context == 0) {
    options.context = model.context_limit();
    if (options.total_tokens > 0) options.context = std::min(options.context, options.total_tokens);
  }
  options.validate(model);
  if (options.total_tokens == 0) {
    const int64_t each = wishes.workload == Workload::kServer ? options.context : kTypicalContext;
    const int64_t wanted = options.batch * round_up(std::min(options.context, each), kPageTokens);
    options.total_tokens = std::clamp<int64_t>(wanted, options.context, INT32_MAX);
  }
  return options;
}

// Makes one size that was not given smaller, the least missed first. False if none can be.
bool shrink(EngineOptions& options, const EngineOptions& given) {
  const auto trim_to = [](int64_t& size, int64_t least) {
    if (size <= least) return false;
    size = std::max(least, size * 7 / 8 / kPageTokens * kPageTokens);
    return true;
  };
  const auto halve_to = [](int64_t& size, int64_t least) {
    if (size <= least) return false;
    size = std::max(least, size / 2);
    return true;
  };
  return (given.total_tokens == 0 && trim_to(options.total_tokens, options.context)) ||
         (given.context == 0 && trim_to(options.context, kTypicalContext)) ||
         (given.batch == 0 && halve_to(options.batch, 1)) ||
         (given.prefill_chunk == 0 && halve_to(options.prefill_chunk, kLeastChunk)) ||
         (given.context == 0 && trim_to(options.context, kLeastContext));
}

EngineOptions shrunk_to(int64_t bytes, const LanguageModel& model, const EngineWishes& wishes, bool is_gpu) {
  EngineOptions options = generous_options(model, wishes, is_gpu);
  while (options.estimate_memory(model).total() > bytes && shrink(options, wishes.options)) continue;
  return options;
}

std::string remedy(const EngineOptions& given, bool weights_fit) {
  std::vector<std::string> flags;
  if (given.total_tokens != 0) flags.emplace_back("--total-tokens");
  if (given.context != 0) flags.emplace_back("--context");
  if (given.batch != 0) flags.emplace_back("--batch");
  if (given.prefill_chunk != 0) flags.emplace_back("--prefill-chunk");
  if (weights_fit && !flags.empty()) return "Lower " + join(flags, " or ");
  return "Use --quant int4, a smaller model or another --device";
}

}  // namespace

int64_t least_memory(const LanguageModel& model, const EngineWishes& wishes) {
  return shrunk_to(0, model, wishes, true).estimate_memory(model).total();
}

EngineOptions fit_options(const LanguageModel& model, const EngineWishes& wishes, const DeviceRoom& room) {
  const EngineOptions options = shrunk_to(room.budget_bytes, model, wishes, room.is_gpu);
  const MemoryEstimate memory = options.estimate_memory(model);
  if (memory.total() > room.free_bytes) {
    refuse("{} needs {} for a context of {} and a batch of {}, and {} has {} free. {}", model.name(),
           describe(memory), options.context, options.batch, room.name,
           human_bytes(std::max<int64_t>(room.free_bytes, 0)),
           remedy(wishes.options, memory.weights < room.free_bytes));
  }
  return options;
}

std::string describe(const MemoryEstimate& memory) {
  return str("{} (weights {}, state {}, working {})", human_bytes(memory.total()),
             human_bytes(memory.weights), human_bytes(memory.state), human_bytes(memory.working));
}

}  // namespace ingot
