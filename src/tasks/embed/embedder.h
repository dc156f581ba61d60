// Texts in, and a vector or a score for each out.
#pragma once

#include <variant>

#include "engine/engine.h"

namespace ingot {

// An .ingot file that embeds or reranks.
class PoolingModel : public DecoderModel {
 public:
  explicit PoolingModel(const std::shared_ptr<const Artifact>& file);

  const PoolingTask& task() const { return pooling().value(); }
  // Of its rows, before any are cut to fewer dimensions.
  int64_t width() const { return width_; }

 private:
  int64_t width_;
};

// Ids are read as they are, with no prompt and no special tokens added.
using TextOrIds = std::variant<std::string_view, std::span<const Token>>;

struct EmbedOptions {
  // What goes before each text, or before the query: one of the model's prompts, or this text.
  std::optional<std::string> prompt_name;
  std::optional<std::string> prefix;
  std::optional<int64_t> dimensions;
  bool truncate = false;                              // or else a text that is too long is refused
  std::string_view truncate_spelling = "--truncate";  // how this caller would ask for that

  std::shared_ptr<const Origin> origin;
  std::function<void()> check;  // throws once the work is no longer wanted
};

class TextTooLong : public InputError {
 public:
  using InputError::InputError;
};

// A row for each text. A score is a row of one.
struct Embeddings {
  size_t count() const { return values.size() / width; }
  std::span<const float> row(size_t index) const { return std::span(values).subspan(index * width, width); }
  // The numbers of a row with the fewest digits that keep them.
  std::string spelt_row(size_t index, std::string_view separator) const;
  // For scores: the indices, the most relevant first.
  std::vector<size_t> ranking() const;

  std::vector<float> values;
  size_t width = 1;
  int64_t tokens = 0;
};

// Threads may share it. The model and its engine outlive it.
class Embedder {
 public:
  Embedder(const PoolingModel& model, Engine& engine) : model_(model), engine_(engine) {}

  const PoolingModel& model() const { return model_; }
  Engine& engine() const { return engine_; }

  Embeddings embed(std::span<const TextOrIds> inputs, const EmbedOptions& options) const;
  Embeddings rerank(std::string_view query, std::span<const std::string_view> documents,
                    const EmbedOptions& options) const;

 private:
  // The start of a text's tokens, or with the model's truncation from the left their end.
  struct Reading {
    std::vector<Token> tokens;
    bool is_whole = true;
  };

  int64_t longest() const { return engine_.options().context; }
  std::string prompt_for(const EmbedOptions& options) const;
  Reading read(std::string_view prompt, std::string_view text) const;
  std::span<const Token> kept(std::span<const Token> tokens, int64_t count) const;
  [[noreturn]] void refuse_length(const std::string& what, int64_t tokens, bool is_whole,
                                  const EmbedOptions& options) const;
  Passage passage_of(const TextOrIds& input, const std::string& prompt, const std::string& what,
                     const EmbedOptions& options) const;
  Embeddings run(size_t count, const std::function<Passage(size_t)>& passage,
                 const EmbedOptions& options) const;

  const PoolingModel& model_;
  Engine& engine_;
};

}  // namespace ingot
