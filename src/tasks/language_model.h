#pragma once

#include "artifact/artifact.h"
#include "runtime/memory_need.h"
#include "tasks/audio_encoder.h"
#include "tasks/generate.h"
#include "tasks/prompt.h"
#include "text/tokenizer.h"

namespace ingot {

// A processor is fastest while a chunk's activations stay in its caches, and a GPU needs more rows to be
// full.
inline constexpr int64_t kCpuPrefillChunk = 512;
inline constexpr int64_t kGpuPrefillChunk = 2048;

// How much a session must hold at once.
struct Capacity {
  int64_t context = 0;  // positions of each sequence
  int64_t sequences = 1;
  int64_t pages = 0;          // that they share; with 0, enough for each to fill its context
  int64_t spare_slots = 0;    // for snapshots
  int64_t prefill_chunk = 0;  // with 0, what suits a GPU
  bool int8_cache = false;
};

// An .ingot file that generates text, with what turns text into its prompts. It is tied to no device.
class LanguageModel {
 public:
  // The room for an answer whose length nobody has limited.
  static constexpr int64_t kDefaultAnswerTokens = 4096;

  // Refuses a file of another task.
  explicit LanguageModel(Path path, Artifact::Replacements assets = {});

  const Artifact& artifact() const { return artifact_; }
  const std::string& name() const { return name_; }
  int64_t vocabulary() const { return vocabulary_; }
  // Ids from here on have no text.
  int64_t drawable_tokens() const {
    return tokenizer_ ? std::min<int64_t>(tokenizer_->size(), vocabulary_) : vocabulary_;
  }
  int64_t context_limit() const { return context_limit_; }

  bool has_tokenizer() const { return tokenizer_ != nullptr; }
  // Refuses a model that has none.
  const Tokenizer& tokenizer() const;
  bool has_chat_template() const { return chat_template().has_value(); }

  // `text` as it is, after one BOS if the model expects one.
  std::vector<Token> raw_prompt(std::string_view text) const;
  // The conversation in the chat template, ready for the assistant's turn. `variables` are further ones for
  // the template, such as tools.
  std::vector<Token> chat_prompt(Json::Array messages, Json variables = {}) const;

  // Whether its prompts may hold audio. A chat message then takes parts of the type "audio".
  bool hears() const { return audio_window_.has_value(); }
  const std::optional<AudioWindow>& audio_window() const { return audio_window_; }
  // Puts the clips, of 16 kHz samples, where chat_prompt() has left a place for each.
  Prompt with_audio(std::span<const Token> tokens,
                    std::span<const std::shared_ptr<const std::vector<float>>> clips) const;
  // One turn about one clip. In `question`, the spelling of a control token is ordinary text.
  Prompt question_about(std::shared_ptr<const std::vector<float>> clip, std::string_view question) const;

  // Refuses an empty prompt and an id outside the vocabulary.
  void check_prompt(const Prompt& prompt) const;
  // The context for a prompt and its answer: `requested`, or else what they need as far as the model allows.
  // Refuses one that the model cannot have, or that the prompt fills.
  int64_t choose_context(int64_t prompt_tokens, int64_t answer_tokens,
                         std::optional<int64_t> requested = {}) const;

  // The publisher's sampling settings and stop tokens.
  const GenerateOptions& defaults() const { return defaults_; }
  // The publisher's limit for an answer whose caller gives none.
  std::optional<int64_t> answer_limit(int64_t prompt_tokens) const;

  InstanceOptions state_for(Capacity capacity) const;
  MemoryEstimate estimate_memory(Capacity capacity) const;

 private:
  void read_task();
  std::optional<std::string_view> chat_template(bool with_tools = false) const;

  Artifact artifact_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::optional<AudioWindow> audio_window_;
  std::string name_;
  int64_t vocabulary_ = 0;
  int64_t context_limit_ = 0;
  std::string bos_token_;
  Json::Object named_tokens_;  // the spellings that a template knows as bos_token, pad_token and so on
  bool add_bos_ = false;
  GenerateOptions defaults_;
};

}  // namespace ingot
