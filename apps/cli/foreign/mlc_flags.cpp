#include "cli/foreign/mlc_flags.h"

#include <cstdlib>
#include <utility>

#include "base/notice.h"
#include "base/strings.h"

namespace ingot::cli {
namespace {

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
  } else if (key == "tensor_parallel_shards") {
    set_size(flags.tensor_ways, "--split", key, value);
  } else if (key == "pipeline_parallel_stages") {
    if (value != "1")
      refuse("--overrides {}={}: list the devices that share the layers, as in --device cuda:0,cuda:1", key,
             value);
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

EngineFlags in_own_terms(EngineFlags engine, const MlcServeFlags& mlc) {
  if (mlc.debug) notice("--enable-debug and --enable-tracing have no effect: see /metrics.");
  if (!mlc.prefill_mode.empty())
    notice("--prefill-mode has no effect: prompts and answers always share steps.");
  engine.no_prefix_reuse = engine.no_prefix_reuse || mlc.prefix_cache_mode == "disable";
  if (mlc.speculative_mode == "small_draft") {
    if (mlc.additional_models.size() != 1 || !engine.draft.empty())
      refuse("--speculative-mode small_draft needs one draft model. Name it in --additional-models alone");
    // A compiled library may follow the comma.
    engine.draft = mlc.additional_models[0].substr(0, mlc.additional_models[0].find(','));
  } else if (mlc.speculative_mode != "disable") {
    refuse(
        "--speculative-mode {} needs heads that Ingot does not load. Use --draft MODEL or --speculate lookup",
        mlc.speculative_mode);
  } else if (!mlc.additional_models.empty()) {
    refuse(
        "--additional-models needs --speculative-mode small_draft. To serve more models, list them after "
        "`serve`");
  }
  return in_own_terms(std::move(engine));
}

}  // namespace ingot::cli
