#pragma once

#include "artifact/artifact.h"
#include "tasks/generate.h"
#include "text/tokenizer.h"

namespace ingot {

// How much a session must hold at once.
struct Capacity {
  int64_t context = 0;  // positions of each sequence
  int64_t sequences = 1;
};

struct MemoryEstimate {
  int64_t weights = 0;
  int64_t state = 0;
  int64_t working = 0;

  int64_t total() const { return weights + state + working; }
};

// An .ingot file that generates text, with what turns text into its prompts. It is tied to no device.
class LanguageModel {
 public:
  // The room for an answer whose length nobody has limited.
  static constexpr int64_t kDefaultAnswerTokens = 4096;

  explicit LanguageModel(Path path, Artifact::Replacements assets = {});

  const Artifact& artifact() const { return artifact_; }
  const std::string& name() const { return name_; }
  int64_t vocabulary() const { return vocabulary_; }
  int64_t context_limit() const { return context_limit_; }

  bool has_tokenizer() const { return tokenizer_.has_value(); }
  // Refuses a model that has none.
  const Tokenizer& tokenizer() const;
  bool has_chat_template() const;

  // `text` as it is, after one BOS if the model expects one.
  std::vector<Token> raw_prompt(std::string_view text) const;
  // The conversation in the chat template, ready for the assistant's turn. `variables` are further ones for
  // the template, such as tools.
  std::vector<Token> chat_prompt(Json::Array messages, Json variables = {}) const;

  // Refuses an empty prompt and an id outside the vocabulary.
  void check_ids(std::span<const Token> prompt) const;
  // The context for a prompt and its answer: `requested`, or else what they need as far as the model allows.
  // Refuses one that the model cannot have, or that the prompt fills.
  int64_t choose_context(int64_t prompt_tokens, int64_t answer_tokens,
                         std::optional<int64_t> requested = {}) const;

  // The publisher's sampling settings and stop tokens.
  const GenerateOptions& defaults() const { return defaults_; }

  MemoryEstimate estimate_memory(Capacity capacity) const;

 private:
  void read_task();

  Artifact artifact_;
  std::optional<Tokenizer> tokenizer_;
  std::string name_;
  int64_t vocabulary_ = 0;
  int64_t context_limit_ = 0;
  std::string bos_token_;
  std::string eos_token_;
  bool add_bos_ = false;
  GenerateOptions defaults_;
};

// A language model loaded on a device. The model outlives it.
class LanguageSession {
 public:
  LanguageSession(const LanguageModel& model, std::unique_ptr<Backend> backend, Capacity capacity);

  Backend& backend() const { return *backend_; }
  Decoder& decoder() { return decoder_; }
  // The prompt tokens of one step that suit the device.
  int64_t prefill_chunk() const;

 private:
  std::unique_ptr<Backend> backend_;
  Instance instance_;
  Decoder decoder_;
};

}  // namespace ingot
