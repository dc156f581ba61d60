#include "engine/options.h"

namespace ingot {
namespace {

constexpr int64_t kLargestBatch = 1024;
constexpr int kMostDraftTokens = 16;

void check_draft(const DecoderModel& model, const DecoderModel& draft) {
  bool alike = model.vocabulary() == draft.vocabulary();
  if (model.has_tokenizer() && draft.has_tokenizer()) {
    // Relatives pad their vocabularies differently and add special tokens of their own, which a draft merely
    // fails to guess.
    const Tokenizer &ours = model.tokenizer(), &theirs = draft.tokenizer();
    int64_t equal = 0;
    for (Token id = 0; id < std::min(ours.size(), theirs.size()); ++id) {
      equal += ours.token_bytes(id) == theirs.token_bytes(id);
    }
    alike = 10 * equal >= int64_t{9} * ours.size();
  }
  if (!alike || draft.takes_audio()) {
    refuse("{} cannot draft for {}: a draft is a text model with the same tokenizer. Choose a small relative",
           draft.name(), model.name());
  }
}

}  // namespace

void EngineOptions::validate(const DecoderModel& model) const {
  model.choose_context(1, 0, context);
  if (batch < 1 || batch > kLargestBatch)
    refuse("the batch must be from 1 to {}, but is {}", kLargestBatch, batch);
  if (total_tokens != 0 && (total_tokens < context || total_tokens > INT32_MAX)) {
    refuse("room for {} tokens in all does not suit a context of {}. Give at least as many", total_tokens,
           context);
  }
  if (prefill_chunk < 0) refuse("the prefill chunk must be positive, but is {}", prefill_chunk);
  if (draft_tokens < 1 || draft_tokens > kMostDraftTokens) {
    refuse("a draft must have from 1 to {} tokens, but has {}", kMostDraftTokens, draft_tokens);
  }
  if ((speculation == Speculation::kDraftModel) != (draft != nullptr)) {
    refuse("speculation by a draft model needs that model, and no other kind takes one");
  }
  if (draft != nullptr) check_draft(model, *draft);
}

Capacity EngineOptions::capacity() const {
  // A snapshot of each prompt and of each answer, and one to return to if a guess is wrong.
  const int64_t spare_slots =
      (reuse_prefixes ? batch + 2 : 0) + (speculation != Speculation::kNone ? batch : 0);
  // The spare page takes the copy with which a prefix is reused.
  const int64_t pages =
      total_tokens > 0 ? ceil_div(total_tokens, kPageTokens) : ceil_div(context, kPageTokens) * batch;
  return {.context = std::max(context, longest_context),
          .sequences = batch,
          .pages = std::max(pages, ceil_div(longest_context, kPageTokens)) + 1,
          .spare_slots = spare_slots,
          .prefill_chunk = prefill_chunk,
          .int8_cache = int8_cache};
}

MemoryEstimate EngineOptions::estimate_memory(const DecoderModel& model) const {
  MemoryEstimate sum = model.estimate_memory(capacity());
  if (draft == nullptr) return sum;
  const MemoryEstimate more = draft->estimate_memory(capacity());
  return {.weights = sum.weights + more.weights,
          .state = sum.state + more.state,
          .working = sum.working + more.working,
          .largest_pages = std::max(sum.largest_pages, more.largest_pages),
          .largest_tensor = std::max(sum.largest_tensor, more.largest_tensor)};
}

}  // namespace ingot
