#pragma once

#include "artifact/artifact.h"
#include "artifact/pooling_task.h"
#include "engine/audio_encoder.h"
#include "engine/images/vision.h"
#include "engine/prompt.h"
#include "runtime/decoder.h"
#include "runtime/memory_need.h"
#include "text/tokenizer.h"

namespace ingot {

// A processor is fastest while a chunk's activations stay in its caches, and a GPU needs more rows to be
// full.
inline constexpr int64_t kCpuPrefillChunk = 512;
inline constexpr int64_t kGpuPrefillChunk = 2048;
// Embedders are narrow, and no stream waits for their steps.
inline constexpr int64_t kGpuPoolingChunk = 16384;

// How much a session must hold at once.
struct Capacity {
  int64_t context = 0;  // positions of each sequence
  int64_t sequences = 1;
  int64_t pages = 0;          // that they share; with 0, enough for each to fill its context
  int64_t spare_slots = 0;    // for snapshots
  int64_t prefill_chunk = 0;  // with 0, what suits a GPU
  bool int8_cache = false;
};

// What a task knows of its decoder that the file's functions do not tell.
struct DecoderTraits {
  struct GroupPages {
    int64_t each = 0;  // for every sequence
    int64_t shared = 0;
  };

  int64_t context_limit = 0;
  bool draws_only_text = true;  // or else also ids that the tokenizer lacks, such as timestamps
  // For a task whose requests bring their own sequences: the pages of every state group.
  std::vector<GroupPages> groups;
  int64_t encoder_bytes = 0;           // an allowance for the activations of the task's other functions
  std::optional<PoolingTask> pooling;  // for a model that gives pooled states, and no tokens
  // LongRoPE: a longer sequence turns otherwise at all its positions, and is told by this being added to
  // them.
  int64_t long_after = INT64_MAX;
};

// What the engine needs of a model whose tokens it makes, or whose states it pools. It is tied to no device.
class DecoderModel {
 public:
  DecoderModel(std::shared_ptr<const Artifact> artifact, DecoderTraits traits);

  const Artifact& artifact() const { return *artifact_; }
  // The file's, but for a vision tower.
  const Module& module() const { return vision_ ? vision_->text().module : artifact_->module(); }
  std::span<const Bytes> weights() const { return vision_ ? vision_->text().weights : artifact_->weights(); }
  const std::string& name() const { return name_; }
  int64_t vocabulary() const { return vocabulary_; }
  // Ids from here on are never drawn.
  int64_t drawable_tokens() const;
  int64_t context_limit() const { return traits_.context_limit; }
  int64_t long_after() const { return traits_.long_after; }

  bool has_tokenizer() const { return tokenizer_ != nullptr; }
  // Refuses a model that has none.
  const Tokenizer& tokenizer() const;
  const std::shared_ptr<const Tokenizer>& shared_tokenizer() const { return tokenizer_; }

  const std::optional<PoolingTask>& pooling() const { return traits_.pooling; }

  // Null unless its prompts may hold images.
  const Vision* vision() const { return vision_.get(); }
  // Whether its prompts may hold clips.
  bool takes_audio() const { return audio_window_.has_value(); }
  const std::optional<AudioWindow>& audio_window() const { return audio_window_; }

  // Refuses an empty prompt and an id outside the vocabulary.
  void check_prompt(const Prompt& prompt) const;
  // The context for a prompt and its answer: `requested`, or else what they need as far as the model allows.
  // Refuses one that the model cannot have, or that the prompt fills.
  int64_t choose_context(int64_t prompt_tokens, int64_t answer_tokens,
                         std::optional<int64_t> requested = {}) const;

  InstanceOptions state_for(Capacity capacity) const;
  MemoryEstimate estimate_memory(Capacity capacity) const;

 private:
  std::shared_ptr<const Artifact> artifact_;
  DecoderTraits traits_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::optional<AudioWindow> audio_window_;
  std::shared_ptr<const Vision> vision_;
  std::string name_;
  int64_t vocabulary_ = 0;
};

}  // namespace ingot
