#include "tasks/speech/prompted/listener.h"

namespace ingot {
namespace {

constexpr int kEncoderGroup = 1;
constexpr Token kAudio = -1;            // embeds to zeros
constexpr int64_t kControlTokens = 32;  // room for those around the audio

}  // namespace

Listener::Listener(const Artifact& artifact, const BackendOpener& open, int64_t samples, int64_t text_tokens)
    : task_(artifact.task()),
      mel_(audio::MelSettings::from_json(task_["mel"])),
      window_(read_window(artifact, mel_)),
      session_(artifact, open, pages_for(artifact, window_, samples, text_tokens)),
      encoder_(session_.instance(), session_.function("encode")),
      decoder_(session_.instance()),
      sequence_(decoder_.new_sequence()) {}

Listener::Window Listener::read_window(const Artifact& artifact, const audio::MelSettings& mel) {
  const Function* encode = artifact.module().find("encode");
  const auto is_matrix = [&](const std::vector<ValueId>& ids) {
    if (ids.size() != 1) return false;
    const std::vector<Dim>& shape = encode->values[ids[0]].type.shape;
    return shape.size() == 2 && shape[0].offset > 0 && shape[1].offset > 0;
  };
  const int64_t rows = artifact.task()["encoder_rows"].as_int("encoder_rows");
  if (encode == nullptr || !is_matrix(encode->inputs) || !is_matrix(encode->outputs) || rows < 1 ||
      rows > INT32_MAX) {
    refuse("{}: has no encoder of the kind that its task needs. Export it again",
           artifact.file().path().string());
  }
  const int64_t frames = encode->values[encode->inputs[0]].type.shape[0].offset;
  const std::vector<Dim>& result = encode->values[encode->outputs[0]].type.shape;
  return {frames, frames * mel.hop, rows, result[0].offset, result[1].offset};
}

std::vector<int64_t> Listener::pages_for(const Artifact& artifact, const Window& window, int64_t samples,
                                         int64_t text_tokens) {
  const int64_t limit = artifact.task()["context_limit"].as_int("context_limit");
  const int64_t audio =
      ceil_div(std::max<int64_t>(samples, 1), window.samples) * window.embeddings + kControlTokens;
  if (audio >= limit) {
    refuse(
        "{} s of audio take {} tokens, and the model's context holds {}. Cut the audio, or use `ingot "
        "transcribe`",
        samples / audio::kSampleRate, audio, limit);
  }
  return {ceil_div(std::min(audio + text_tokens, limit), kPageTokens),
          ceil_div(window.encoder_rows, kPageTokens)};
}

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
  const int64_t windows = ceil_div(std::max<int64_t>(std::ssize(samples), 1), window_.samples);
  samples.resize(windows * window_.samples);
  const std::vector<float> features = audio::log_mel(mel_, samples);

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
  const auto heard = std::span(embeddings).subspan(start * window_.width, count * window_.width);
  encode_audio(features, heard);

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
    on_tensor("features", {windows * window_.frames, mel_.bins}, features);
    on_tensor("encoder", {count, window_.width}, heard);
    on_tensor("logits", {std::ssize(prompt_), decoder_.vocabulary()}, logits);
  }
  return generation;
}

void Listener::encode_audio(std::span<const float> features, std::span<float> embeddings) {
  PageTable& scratch = sequence_.tables[kEncoderGroup];
  const bool has_pages = session_.instance().pool(kEncoderGroup).reserve(scratch, window_.encoder_rows);
  INGOT_ASSERT(has_pages);
  const size_t taken = window_.frames * mel_.bins, given = window_.embeddings * window_.width;
  for (size_t window = 0; window < features.size() / taken; ++window) {
    const Call call{.arguments = {std::as_bytes(features.subspan(window * taken, taken))},
                    .batch = {{window_.encoder_rows, {sequence_.tables.data(), &scratch}}}};
    session_.backend().read(encoder_.run(call)[0].region,
                            std::as_writable_bytes(embeddings.subspan(window * given, given)));
    session_.backend().finish();
  }
}

}  // namespace ingot
