#pragma once

#include "engine/decoder_model.h"

namespace ingot {

enum class Speculation : uint8_t { kNone, kPromptLookup, kDraftModel };

struct EngineOptions {
  int64_t context = 0;        // tokens of one sequence, prompt and answer together
  int64_t batch = 1;          // sequences that advance at once; the others wait
  int64_t total_tokens = 0;   // that all sequences share; at least `context`, and with 0 enough for all
  int64_t prefill_chunk = 0;  // prompt tokens in one step; 0 suits the device
  bool int8_cache = false;    // keys and values in about half the memory, at a small cost in quality
  bool reuse_prefixes = true;
  Speculation speculation = Speculation::kNone;
  int draft_tokens = 4;                 // guessed for each step
  const DecoderModel* draft = nullptr;  // for Speculation::kDraftModel
  int64_t longest_context = 0;          // if more than `context`: the most that a request may name as its own

  // Refuses what the model cannot have, such as a draft with another vocabulary.
  void validate(const DecoderModel& model) const;
  // What each model must hold.
  Capacity capacity() const;
  // Of the model and its draft.
  MemoryEstimate estimate_memory(const DecoderModel& model) const;
};

// Counts since the engine started, and then how things stand now.
struct EngineStats {
  int64_t requests = 0;
  int64_t cancelled = 0;
  int64_t failed = 0;
  int64_t prompt_tokens = 0;
  int64_t reused_tokens = 0;
  int64_t generated_tokens = 0;
  int64_t drafted_tokens = 0;
  int64_t accepted_tokens = 0;  // of the drafted
  int64_t preemptions = 0;
  int64_t steps = 0;
  int64_t images = 0;  // that a vision tower has encoded

  int64_t running = 0;
  int64_t waiting = 0;
  int64_t pages = 0;
  int64_t free_pages = 0;
  int64_t cached_pages = 0;  // held by remembered prefixes; when nothing runs, all that are not free
};

}  // namespace ingot
