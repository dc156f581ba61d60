#include "engine/decoder_model.h"

#include <algorithm>

#include "artifact/task_kind.h"
#include "engine/loading.h"

namespace ingot {

DecoderModel::DecoderModel(std::shared_ptr<const Artifact> artifact, DecoderTraits traits)
    : artifact_(std::move(artifact)), traits_(std::move(traits)) {
  if (task_kind(*artifact_) == TaskKind::kTranscribePrompted) audio_window_.emplace(*artifact_);
  if (std::optional<Tokenizer> stored = stored_tokenizer(*artifact_))
    tokenizer_ = std::make_shared<const Tokenizer>(*std::move(stored));
  blaming_file(*artifact_, [&] {
    if (!artifact_->task()[ImageTask::kKey].is_null()) vision_ = std::make_shared<const Vision>(*artifact_);
    vocabulary_ = pooling() ? pooling()->vocabulary : vocabulary_of(artifact_->module());
    name_ = artifact_->task()["name"].as_string("name");
    const size_t groups = group_pages(module(), state_for({1})).size();
    for (const State& state : module().states) {
      if (std::cmp_greater_equal(state.group, groups)) refuse("it has more state than its task uses");
    }
  });
}

int64_t DecoderModel::drawable_tokens() const {
  return tokenizer_ && traits_.draws_only_text ? std::min<int64_t>(tokenizer_->size(), vocabulary_)
                                               : vocabulary_;
}

const Tokenizer& DecoderModel::tokenizer() const {
  if (!tokenizer_)
    refuse("{} has no tokenizer. Give ids with --tokens, or export it with --tokenizer", name_);
  return *tokenizer_;
}

void DecoderModel::check_prompt(const Prompt& prompt) const {
  if (prompt.tokens.empty()) refuse("the prompt is empty. Give at least one token");
  std::vector<Token> ids = prompt.tokens;
  for (const Prompt::Clip& clip : prompt.clips) std::fill_n(ids.begin() + clip.position, clip.tokens, 0);
  for (const Prompt::Tile& tile : prompt.tiles)
    std::fill_n(ids.begin() + tile.position, tile.tokens.area(), 0);
  for (const Token id : ids) {
    if (id >= 0 && id < vocabulary_) continue;
    refuse(
        "the prompt holds the id {}, and the vocabulary of {} has {} tokens. Use the model's own tokenizer",
        id, name_, vocabulary_);
  }
}

int64_t DecoderModel::choose_context(int64_t prompt_tokens, int64_t answer_tokens,
                                     std::optional<int64_t> requested) const {
  if (requested > context_limit()) {
    refuse("a context of {} tokens is more than the {} that {} was made for. Ask for less", *requested,
           context_limit(), name_);
  }
  const int64_t context =
      requested.value_or(std::min(prompt_tokens + std::min(answer_tokens, context_limit()), context_limit()));
  if (prompt_tokens + (answer_tokens > 0 ? 1 : 0) > context) {
    refuse("the prompt has {} tokens, and a context of {} leaves no room for an answer. Shorten the prompt{}",
           prompt_tokens, context, prompt_tokens < context_limit() ? ", or raise --context" : "");
  }
  return context;
}

InstanceOptions DecoderModel::state_for(Capacity capacity) const {
  InstanceOptions options{.slots = capacity.sequences + capacity.spare_slots,
                          .step_rows = capacity.prefill_chunk > 0 ? capacity.prefill_chunk : kGpuPrefillChunk,
                          .int8_pages = capacity.int8_cache};
  if (vision_) options.step_rows += vision_->rows_together();
  if (pooling()) {
    // Each text starts a page.
    options.slots = capacity.sequences;
    options.pages = {std::max(options.step_rows, capacity.context) / kPageTokens + capacity.sequences};
    options.step_rows = 0;
    options.int8_pages = false;
    return options;
  }
  for (const auto& [each, shared] : traits_.groups)
    options.pages.push_back(each * capacity.sequences + shared);
  if (traits_.groups.empty()) {
    options.pages.push_back(
        capacity.pages > 0 ? capacity.pages : ceil_div(capacity.context, kPageTokens) * capacity.sequences);
  }
  if (audio_window_) options.pages.push_back(audio_window_->pages());
  return options;
}

MemoryEstimate DecoderModel::estimate_memory(Capacity capacity) const {
  const Module& module = this->module();
  const InstanceOptions state = state_for(capacity);
  if (pooling()) {
    const int64_t most = std::max(capacity.context, capacity.prefill_chunk);
    return memory_need(module, state, *module.find(Decoder::kFunction), std::array{most, most});
  }
  const int64_t rows =
      std::max(std::min(capacity.context * capacity.sequences, state.step_rows), capacity.sequences);
  MemoryEstimate need =
      memory_need(module, state, *module.find(Decoder::kFunction), std::array{rows, capacity.sequences});
  // Penalties and masks take two more copies of the logits.
  need.working += traits_.encoder_bytes + 2 * capacity.sequences * vocabulary_ * kElementBytes;
  return need;
}

}  // namespace ingot
