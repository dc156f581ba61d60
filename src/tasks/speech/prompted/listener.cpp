#include "tasks/speech/prompted/listener.h"

namespace ingot {
namespace {

constexpr Token kAudio = -1;            // embeds to zeros
constexpr int64_t kControlTokens = 32;  // room for those around the audio

std::vector<int64_t> pages_for(const Artifact& artifact, const AudioWindow& window, int64_t samples,
                               int64_t text_tokens) {
  const int64_t limit = artifact.task()["context_limit"].as_int("context_limit");
  const int64_t audio = window.tokens_for(samples) + kControlTokens;
  if (audio >= limit) {
    refuse(
        "{} s of audio take {} tokens, and the model's context holds {}. Cut the audio, or use `ingot "
        "transcribe`",
        samples / audio::kSampleRate, audio, limit);
  }
  return {ceil_div(std::min(audio + text_tokens, limit), kPageTokens), window.pages()};
}

}  // namespace

Listener::Listener(const Artifact& artifact, const BackendOpener& open, int64_t samples, int64_t text_tokens)
    : task_(artifact.task()),
      window_(artifact),
      session_(artifact, open, pages_for(artifact, window_, samples, text_tokens)),
      encoder_(session_.instance(), window_),
      decoder_(session_.instance()),
      sequence_(decoder_.new_sequence()) {}

std::vector<Token> Listener::tokens(std::string_view key) const {
  std::vector<Token> ids;
  for (const Json& id : task_[key].as_array(key)) ids.push_back(static_cast<Token>(id.as_int(key)));
  return ids;
}

std::vector<Token> Listener::encode(std::string_view text) const {
  if (session_.tokenizer() == nullptr)
    refuse("this model has no tokenizer for text. Export it with --tokenizer");
  return session_.tokenizer()->encode(text, {.match_special = false});
}

Generation Listener::answer(std::vector<float> samples, std::span<const Token> after_audio,
                            GenerateOptions options, const std::function<bool(Token)>& on_token,
                            const TensorHandler& on_tensor) {
  decoder_.truncate(sequence_, 0);
  const int64_t windows = window_.windows_for(std::ssize(samples));
  const std::vector<float> features = encoder_.features(std::move(samples));

  prompt_ = tokens("before_audio");
  const int64_t start = std::ssize(prompt_), count = windows * window_.embeddings;
  prompt_.resize(start + count, kAudio);
  prompt_.insert(prompt_.end(), after_audio.begin(), after_audio.end());
  const int64_t context = session_.instance().pool(0).capacity() * kPageTokens;
  if (std::ssize(prompt_) >= context) {
    refuse("the prompt has {} tokens, and the context holds {}. Shorten the audio or the text",
           prompt_.size(), context);
  }
  std::vector<float> embeddings(prompt_.size() * window_.width);
  const std::vector<float> heard = encoder_.embed(features);
  std::ranges::copy(heard, embeddings.begin() + start * window_.width);

  std::vector<float> logits;
  if (on_tensor) {
    options.on_prompt_logits = [&](std::span<const float> rows) {
      logits.insert(logits.end(), rows.begin(), rows.end());
    };
  }
  options.prompt_embeddings = embeddings;
  options.max_new_tokens = std::min(options.max_new_tokens, context - std::ssize(prompt_));
  if (session_.tokenizer() != nullptr) options.token_limit = session_.tokenizer()->size();
  Generation generation = generate(decoder_, sequence_, prompt_, options, on_token);
  if (on_tensor) {
    on_tensor("prompt", {std::ssize(prompt_)}, std::vector<float>(prompt_.begin(), prompt_.end()));
    on_tensor("features", {windows * window_.frames, window_.mel.bins}, features);
    on_tensor("encoder", {count, window_.width}, heard);
    on_tensor("logits", {std::ssize(prompt_), decoder_.vocabulary()}, logits);
  }
  return generation;
}

}  // namespace ingot
